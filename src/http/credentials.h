#pragma once

#include <memory>
#include <mutex>
#include <string>

struct ssl_ctx_st;

namespace aliquot::http {

// What TLS listeners show their clients. It starts empty, and handshakes fail until it is set. A
// change applies to new connections. Thread-safe.
class Credentials {
 public:
  // With `client_ca` (PEM), clients are asked for a certificate. They may show none; one that is
  // shown and does not verify leaves Request::verified false. Throws std::runtime_error.
  explicit Credentials(std::string client_ca = "");

  // Both are PEM, and the chain starts with the server's own certificate. Throws
  // std::runtime_error, and changes nothing, unless they are whole and belong together.
  void Set(const std::string& chain, const std::string& key);

  bool ready() const { return context() != nullptr; }
  std::shared_ptr<ssl_ctx_st> context() const;

 private:
  const std::string client_ca_;
  mutable std::mutex mutex_;
  std::shared_ptr<ssl_ctx_st> context_;
};

}  // namespace aliquot::http
