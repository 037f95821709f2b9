#include "scheduler/tls/certificate.h"

#include <arpa/inet.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include <array>
#include <stdexcept>

#include "http/openssl.h"
#include "placement/words.h"

namespace aliquot::tls {
namespace {

using http::Owned;

// For API servers whose clocks are behind.
constexpr auto kBackdating = std::chrono::hours(1);

void Must(bool succeeded) { http::Require(succeeded, "cannot make a certificate"); }

template <typename Write>
std::string ToPem(Write write) {
  const Owned<BIO, BIO_free> output(BIO_new(BIO_s_mem()));
  Must(output != nullptr && write(output.get()) == 1);
  char* text = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(output.get(), &text));
  return {text, size};
}

std::string AddressName(int family, const void* address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(family, address, text.data(), text.size());
  return std::string("IP:") + text.data();
}

bool IsDnsName(const std::string& name) {
  return !name.empty() && name.size() <= 253 &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") == std::string::npos;
}

Names NamesOf(const X509* certificate) {
  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> list(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  Names names;
  for (int i = 0; i < sk_GENERAL_NAME_num(list.get()); ++i) {
    int type = 0;
    const auto* value = static_cast<const ASN1_STRING*>(
        GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(list.get(), i), &type));
    if (type != GEN_DNS && type != GEN_IPADD) continue;
    const unsigned char* start = ASN1_STRING_get0_data(value);
    const std::string bytes(start, start + ASN1_STRING_length(value));
    if (type == GEN_DNS && IsDnsName(bytes)) names.insert("DNS:" + bytes);
    if (type == GEN_IPADD && (bytes.size() == 4 || bytes.size() == 16)) {
      names.insert(AddressName(bytes.size() == 4 ? AF_INET : AF_INET6, start));
    }
  }
  return names;
}

Identity Describe(const X509* certificate, std::string key) {
  tm expiry{};
  Must(ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &expiry) == 1);
  return {ToPem([&](BIO* to) { return PEM_write_bio_X509(to, certificate); }), std::move(key),
          NamesOf(certificate), Time(std::chrono::seconds(timegm(&expiry)))};
}

void Extend(X509* certificate, int kind, const std::string& value) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, certificate, certificate, nullptr, nullptr, 0);
  const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
      X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str()));
  Must(extension != nullptr && X509_add_ext(certificate, extension.get(), -1) == 1);
}

// Clients look an authority up by its subject, so no two may share one.
void NameUniquely(X509* certificate) {
  uint64_t serial = 0;
  Must(RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof serial) == 1);
  const std::string text = "aliquot-scheduler " + std::to_string(serial);
  X509_NAME* subject = X509_get_subject_name(certificate);
  Must(ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial) == 1 &&
       X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC,
                                  reinterpret_cast<const unsigned char*>(text.c_str()), -1, -1,
                                  0) == 1 &&
       X509_set_issuer_name(certificate, subject) == 1);
}

}  // namespace

Names ParseNames(const std::vector<std::string>& names) {
  if (names.empty()) throw std::runtime_error("a certificate needs a name: give --tls-dns-name");
  Names parsed;
  for (const std::string& name : names) {
    in6_addr address{};
    const int family = name.find(':') == std::string::npos ? AF_INET : AF_INET6;
    if (inet_pton(family, name.c_str(), &address) == 1) {
      parsed.insert(AddressName(family, &address));
    } else if (IsDnsName(name)) {
      parsed.insert("DNS:" + name);
    } else {
      throw std::runtime_error("--tls-dns-name: \"" + name +
                               "\" is neither a DNS name in lower case nor an IP address");
    }
  }
  return parsed;
}

Identity Issue(const Names& names, Time now, std::chrono::seconds lifetime) {
  const http::Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const http::Certificate owned(X509_new());
  X509* certificate = owned.get();
  Must(key != nullptr && certificate != nullptr);
  const auto set = [](ASN1_TIME* field, Time time) {
    return ASN1_TIME_set(field, time.time_since_epoch().count()) != nullptr;
  };
  Must(X509_set_version(certificate, X509_VERSION_3) == 1 &&
       X509_set_pubkey(certificate, key.get()) == 1 &&
       set(X509_getm_notBefore(certificate), now - kBackdating) &&
       set(X509_getm_notAfter(certificate), now + lifetime));
  NameUniquely(certificate);

  Extend(certificate, NID_subject_alt_name, placement::Join(names, ","));
  Extend(certificate, NID_basic_constraints, "critical,CA:FALSE");
  Extend(certificate, NID_ext_key_usage, "serverAuth");
  Extend(certificate, NID_subject_key_identifier, "hash");
  Must(X509_sign(certificate, key.get(), EVP_sha256()) > 0);
  return Describe(certificate, ToPem([&](BIO* to) {
                    return PEM_write_bio_PrivateKey(to, key.get(), nullptr, nullptr, 0, nullptr,
                                                    nullptr);
                  }));
}

std::optional<Identity> ReadIdentity(const std::string& certificate, const std::string& key) {
  try {
    const std::vector<http::Certificate> chain = http::ReadCertificates(certificate);
    Must(X509_check_private_key(chain[0].get(), http::ReadKey(key).get()) == 1);
    return Describe(chain[0].get(), key);
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

std::vector<Identity> ReadBundle(const std::string& pem) {
  try {
    std::vector<Identity> bundle;
    for (const http::Certificate& each : http::ReadCertificates(pem)) {
      bundle.push_back(Describe(each.get(), ""));
    }
    return bundle;
  } catch (const std::runtime_error&) {
    return {};
  }
}

}  // namespace aliquot::tls
