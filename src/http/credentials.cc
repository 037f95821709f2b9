#include "http/credentials.h"

#include <openssl/ssl.h>

#include "http/openssl.h"

namespace aliquot::http {
namespace {

void AskForClientCertificates(SSL_CTX* context, const std::string& authorities) {
  X509_STORE* store = SSL_CTX_get_cert_store(context);
  X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);  // An intermediate may be the anchor.
  for (const Certificate& authority : ReadCertificates(authorities)) {
    Require(X509_STORE_add_cert(store, authority.get()) == 1 &&
                SSL_CTX_add_client_CA(context, authority.get()) == 1,
            "cannot use the client CA");
  }
  // The handshake goes on whatever the verdict, which the stream reads afterwards.
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, [](int, X509_STORE_CTX*) { return 1; });
}

}  // namespace

Credentials::Credentials(std::string client_ca) : client_ca_(std::move(client_ca)) {
  if (!client_ca_.empty()) ReadCertificates(client_ca_);
}

void Credentials::Set(const std::string& chain, const std::string& key) {
  const std::vector<Certificate> certificates = ReadCertificates(chain);
  const Key private_key = ReadKey(key);
  Require(X509_check_private_key(certificates[0].get(), private_key.get()) == 1,
          "the key does not belong to the certificate");

  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* raw = context.get();
  Require(raw != nullptr, "cannot set up TLS");
  SSL_CTX_set_min_proto_version(raw, TLS1_2_VERSION);
  Require(SSL_CTX_set_cipher_list(raw, "ECDHE+AESGCM:ECDHE+CHACHA20") == 1, "cannot set up TLS");

  // Clients keep their connections, so resumption gains little, and it would skip verification.
  SSL_CTX_set_options(raw, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_session_cache_mode(raw, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(raw, 0);

  Require(SSL_CTX_use_certificate(raw, certificates[0].get()) == 1, "cannot use the certificate");
  Require(SSL_CTX_use_PrivateKey(raw, private_key.get()) == 1, "cannot use the key");
  for (size_t i = 1; i < certificates.size(); ++i) {
    Require(SSL_CTX_add1_chain_cert(raw, certificates[i].get()) == 1, "cannot use the chain");
  }
  if (!client_ca_.empty()) AskForClientCertificates(raw, client_ca_);

  const std::lock_guard lock(mutex_);
  context_ = std::move(context);
}

std::shared_ptr<ssl_ctx_st> Credentials::context() const {
  const std::lock_guard lock(mutex_);
  return context_;
}

}  // namespace aliquot::http
