// The identity broker: tells each client its PID in the broker's own namespace, and nothing else
// (docs/identity.md).
//
// One thread serves all clients and never waits for any one of them. An honest client writes as
// soon as it has connected, so when all places are taken the one that has dawdled longest loses its
// place, and clients that connect and say nothing cannot shut the others out.
#pragma once

#include <poll.h>

#include <deque>
#include <optional>
#include <vector>

#include "agent/component.h"
#include "agent/listening_socket.h"
#include "agent/metrics.h"
#include "identity/broker_protocol.h"
#include "identity/identity.h"

namespace aliquot::agent {

struct BrokerOptions {
  std::string socket_path = identity::kBrokerSocket;
  size_t max_connections = 512;
  Nanos deadline = kSecond;  // For the whole request, however it is split.
};

class Broker final : public Component {
 public:
  Broker(BrokerOptions options, Metrics& metrics);

  Status Start() override;
  Status Run(const StopSignal& stop) override;

 private:
  // How a connection ended. Each has exactly one.
  enum class Result { kAnswered, kBadRequest, kPeerNotVisible, kHungUp, kTimedOut, kEvicted };
  static constexpr std::array kResultLabels = {"answered", "bad_request", "peer_not_visible",
                                               "hung_up",  "timed_out",   "evicted"};

  struct Connection {
    tenant::Fd socket;
    uint32_t peer_pid = 0;  // 0: the peer has no PID in our namespace.
    Nanos deadline = 0;
    identity::RequestFrame request = {};
    size_t received = 0;
  };

  // Reads what has come and answers a whole request. Empty while more must come.
  std::optional<Result> Advance(Connection& connection);

  void ServeOpenConnections(std::span<const pollfd> polled);

  // False if the system is short of something that only time can bring back.
  bool AcceptNewcomers();

  void EvictOldest();
  void Count(Result result) { ++*results_[static_cast<size_t>(result)]; }

  BrokerOptions options_;
  ListeningSocket listener_;
  std::deque<Connection> connections_;  // Oldest first.
  std::vector<Metrics::Value*> results_;
  Metrics::Value& open_connections_;
  metrics::Histogram& answer_seconds_;
};

}  // namespace aliquot::agent
