#include "http/openssl.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <stdexcept>

namespace aliquot::http {
namespace {

Owned<BIO, BIO_free> Open(const std::string& pem) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const size_t start = pem.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  ERR_clear_error();
  Owned<BIO, BIO_free> input(
      BIO_new_mem_buf(pem.data() + start, static_cast<int>(pem.size() - start)));
  Require(input != nullptr, "cannot read PEM");
  return input;
}

// Without this, OpenSSL would ask at the terminal.
int NoPassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

}  // namespace

void Require(bool succeeded, const std::string& problem) {
  if (succeeded) return;
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  throw std::runtime_error(reason == nullptr ? problem : problem + " (" + reason + ")");
}

std::vector<Certificate> ReadCertificates(const std::string& pem) {
  const auto input = Open(pem);
  std::vector<Certificate> certificates;
  while (X509* next = PEM_read_bio_X509(input.get(), nullptr, NoPassword, nullptr)) {
    certificates.emplace_back(next);
  }
  const bool at_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  Require(at_end, "a certificate is damaged or cut short");
  ERR_clear_error();
  Require(!certificates.empty(), "there is no certificate in PEM form");
  return certificates;
}

Key ReadKey(const std::string& pem) {
  Key key(PEM_read_bio_PrivateKey(Open(pem).get(), nullptr, NoPassword, nullptr));
  Require(key != nullptr, "there is no whole, unencrypted private key in PEM form");
  return key;
}

}  // namespace aliquot::http
