// HTTP on one connection: the only part that knows Beast.
#pragma once

#include <atomic>

#include "http/server.h"

namespace aliquot::http {

enum class Phase {
  kIdle,          // Between requests.
  kTransferring,  // Waiting for the client to send or to receive.
  kHandling,
};

// A connection, and what it shares with the others.
struct Conversation {
  int socket;  // Borrowed.
  bool loopback;
  const ServerOptions& options;
  std::atomic<size_t>& buffered_bytes;  // See Limits.

  // Told of each change. Returns false once the server is stopping.
  std::function<bool(Phase)> enter;
};

// Answers requests until the client leaves, breaks a rule or is too slow, or the server stops.
void Converse(const Conversation& conversation);

}  // namespace aliquot::http
