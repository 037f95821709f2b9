// A small HTTP/1.1 server. Each connection has a thread, on which its handlers run, so a handler
// may block without delaying any other, and a request passes through no queue.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

#include "http/credentials.h"
#include "http/message.h"

namespace aliquot::http {

inline constexpr size_t kMiB = size_t{1} << 20U;

// Room for a request that lists 5,000 whole Node objects of 50 KiB each.
inline constexpr size_t kNodeListBytes = 256 * kMiB;

struct Route {
  std::string method;  // GET also answers HEAD.
  std::string path;    // Matched exactly.

  // Called on many threads at once. An exception becomes a 500 with its message.
  std::function<Response(const Request&)> handler;

  size_t max_body = 0;        // A longer body gets 413, unread.
  bool trusted_only = false;  // Unless Request::trusted(), 403, with the body unread.
};

// Loopback peers and all others each get these amounts, so neither can crowd the other out.
struct Limits {
  size_t header_bytes = size_t{32} << 10U;

  // One more takes the place of the connection that has waited longest for its client.
  size_t connections = 1024;

  // Of all bodies held at once, beyond the first 64 KiB of each. Past it, requests get 503.
  size_t buffered_bytes = 2 * kNodeListBytes;

  // Longer than the 90 s after which Go's clients hang up, so that they never race with us.
  std::chrono::milliseconds idle = std::chrono::seconds(120);

  // For each of a handshake, a header, a body and a response.
  std::chrono::milliseconds transfer = std::chrono::seconds(30);
};

struct ServerOptions {
  // As in Go: "127.0.0.1:8080", "[::1]:8080", "localhost:0", or ":8443" for every address.
  std::string address;
  std::vector<Route> routes;
  std::shared_ptr<const Credentials> tls = nullptr;  // Plain HTTP without.
  Limits limits = {};
};

class Server {
 public:
  // Serves from now on. Throws std::runtime_error, naming the address, if it cannot listen.
  explicit Server(ServerOptions options);
  ~Server();  // Stops.

  uint16_t port() const;

  // Stops listening, closes idle connections and waits for the handlers that are running. Clients
  // that are still sending or receiving get `grace` to finish. Not to be called from a handler.
  void Stop(std::chrono::milliseconds grace = std::chrono::seconds(5));

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace aliquot::http
