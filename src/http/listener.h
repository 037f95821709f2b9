#pragma once

#include <cstdint>
#include <string>

namespace aliquot::http {

// A listening TCP socket.
class Listener {
 public:
  struct Peer {
    int socket = -1;  // Non-blocking, and the caller's to close. If negative, errno says why.
    bool loopback = false;
  };

  // See ServerOptions::address. Throws std::runtime_error, naming the address.
  explicit Listener(const std::string& address);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  uint16_t port() const { return port_; }

  // Blocks until a client comes or another thread calls Shut.
  Peer Accept() const;
  void Shut() const;

 private:
  int socket_ = -1;
  uint16_t port_ = 0;
};

}  // namespace aliquot::http
