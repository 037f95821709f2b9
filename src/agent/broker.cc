#include "agent/broker.h"

#include <sys/socket.h>

#include <cerrno>

#include "agent/log.h"
#include "identity/surroundings.h"

namespace aliquot::agent {
namespace {

using identity::BrokerStatus;

// A stream of newcomers must leave time for open connections and for the stop signal.
constexpr int kAcceptsPerRound = 64;

constexpr Nanos kShortagePause = 50 * kMillisecond;

uint32_t PeerPid(const tenant::Fd& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return 0;
  return static_cast<uint32_t>(peer.pid);
}

}  // namespace

Broker::Broker(BrokerOptions options, Metrics& metrics)
    : options_(std::move(options)),
      open_connections_(metrics.AddGauge("aliquot_broker_open_connections",
                                         "Connections whose request has not come in full.")),
      answer_seconds_(metrics.AddHistogram("aliquot_broker_answer_seconds",
                                           "From accepting a connection to answering it.",
                                           {0.00001, 0.0001, 0.001, 0.01, 0.1, 1})) {
  for (const char* label : kResultLabels) {
    results_.push_back(&metrics.AddCounter("aliquot_broker_connections_total",
                                           "Connections to the broker, by how they ended.",
                                           {{"result", label}}));
  }
}

Status Broker::Start() {
  ALIQUOT_RETURN_IF_ERROR(listener_.Listen(options_.socket_path));
  if (identity::ObserveSurroundings() != identity::Surroundings::kInitialNamespace) {
    Log("warning: this is not the host's PID namespace, so the broker cannot tell host PIDs");
  }
  return {};
}

Status Broker::Run(const StopSignal& stop) {
  Log("the broker listens on " + options_.socket_path);
  std::vector<pollfd> polled;
  while (true) {
    polled = {{stop.fd(), POLLIN, 0}, {listener_.fd(), POLLIN, 0}};
    for (const Connection& open : connections_) polled.push_back({open.socket.get(), POLLIN, 0});
    timespec timeout{};
    if (!connections_.empty()) {
      timeout = ToTimespec(std::max<Nanos>(connections_.front().deadline - Now(), 0));
    }
    const timespec* wait = connections_.empty() ? nullptr : &timeout;
    if (ppoll(polled.data(), polled.size(), wait, nullptr) < 0 && errno != EINTR) {
      return Status::SystemError("the broker cannot wait for clients");
    }
    if (polled[0].revents != 0) break;
    ServeOpenConnections(std::span(polled).subspan(2));
    if (polled[1].revents != 0 && !AcceptNewcomers()) stop.Wait(kShortagePause);
    open_connections_ = connections_.size();
  }
  while (!connections_.empty()) EvictOldest();
  open_connections_ = 0;
  return {};
}

std::optional<Broker::Result> Broker::Advance(Connection& connection) {
  const int socket = connection.socket.get();
  const std::span missing = std::span(connection.request).subspan(connection.received);
  const ssize_t size = recv(socket, missing.data(), missing.size(), 0);
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return std::nullopt;
  if (size <= 0) return Result::kHungUp;
  connection.received += static_cast<size_t>(size);
  if (connection.received < connection.request.size()) return std::nullopt;

  BrokerStatus status = identity::CheckRequest(connection.request);
  Result result = status == BrokerStatus::kOk ? Result::kAnswered : Result::kBadRequest;
  if (status == BrokerStatus::kOk && connection.peer_pid == 0) {
    status = BrokerStatus::kPeerNotVisible;
    result = Result::kPeerNotVisible;
  }
  // The first bytes written to a socket always fit, so this never has to wait.
  const identity::ReplyFrame reply = identity::EncodeReply(status, connection.peer_pid);
  const bool sent = send(socket, reply.data(), reply.size(), MSG_NOSIGNAL) == std::ssize(reply);
  const Nanos accepted = connection.deadline - options_.deadline;
  if (sent) answer_seconds_.Observe(static_cast<double>(Now() - accepted) / kSecond);
  return sent ? result : Result::kHungUp;
}

void Broker::ServeOpenConnections(std::span<const pollfd> polled) {
  const Nanos now = Now();
  for (size_t i = 0; i < polled.size(); ++i) {
    Connection& connection = connections_[i];
    std::optional<Result> result = polled[i].revents != 0 ? Advance(connection) : std::nullopt;
    if (!result && now >= connection.deadline) result = Result::kTimedOut;
    if (!result) continue;
    Count(*result);
    connection.socket = {};
  }
  std::erase_if(connections_, [](const Connection& one) { return !one.socket.valid(); });
}

bool Broker::AcceptNewcomers() {
  for (int accepted = 0; accepted < kAcceptsPerRound; ++accepted) {
    Connection connection;
    connection.socket =
        tenant::Fd(accept4(listener_.fd(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!connection.socket.valid()) {
      if (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED) return true;
      if (connections_.empty()) return false;
      // Descriptors ran out. Only at the start of a round is someone sure to be waiting for one.
      if (accepted == 0) EvictOldest();
      return true;
    }
    // Who is asking is settled before a byte of theirs is read.
    connection.peer_pid = PeerPid(connection.socket);
    connection.deadline = Now() + options_.deadline;
    if (const std::optional<Result> result = Advance(connection)) {
      Count(*result);
      continue;
    }
    if (connections_.size() >= options_.max_connections) EvictOldest();
    connections_.push_back(std::move(connection));
  }
  return true;
}

void Broker::EvictOldest() {
  Count(Advance(connections_.front()).value_or(Result::kEvicted));
  connections_.pop_front();
}

}  // namespace aliquot::agent
