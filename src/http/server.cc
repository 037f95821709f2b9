#include "http/server.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <csignal>
#include <list>
#include <thread>

#include "http/conversation.h"
#include "http/listener.h"
#include "http/stream.h"

namespace aliquot::http {
namespace {

constexpr auto kPause = std::chrono::milliseconds(10);

struct Connection {
  int socket;
  Phase phase = Phase::kIdle;
  Clock::time_point since = Clock::now();
  bool dropped = false;
  std::thread thread = {};

  // Its thread sees the end of the stream, and leaves.
  void Drop() {
    shutdown(socket, SHUT_RDWR);
    dropped = true;
  }
};

// The connections of loopback peers, or of all others.
struct Group {
  std::list<Connection> connections;
  std::atomic<size_t> buffered_bytes = 0;

  size_t CountKept() const {
    size_t count = 0;
    for (const Connection& each : connections) count += each.dropped ? 0 : 1;
    return count;
  }

  bool DropLongestWaiting() {
    Connection* oldest = nullptr;
    for (Connection& each : connections) {
      if (each.dropped || each.phase == Phase::kHandling) continue;
      if (oldest == nullptr || each.since < oldest->since) oldest = &each;
    }
    if (oldest != nullptr) oldest->Drop();
    return oldest != nullptr;
  }
};

// The thread, and those that it starts, take no signal: neither SIGPIPE nor the program's own.
std::thread StartDeaf(std::function<void()> body) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread thread(std::move(body));
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return thread;
}

// Containers may start with a soft limit of 1,024, which idle clients alone would use up.
void AllowAllDescriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

class Server::Impl {
 public:
  explicit Impl(ServerOptions options)
      : options_(std::move(options)),
        listener_(options_.address),
        acceptor_(StartDeaf([this] { AcceptAll(); })) {}

  uint16_t port() const { return listener_.port(); }

  void Stop(std::chrono::milliseconds grace) {
    std::call_once(stopped_, [&] {
      stopping_ = true;
      listener_.Shut();
      acceptor_.join();
      Drain(grace);
      JoinFinished();
    });
  }

 private:
  void AcceptAll() {
    while (!stopping_) {
      const Listener::Peer peer = listener_.Accept();
      if (peer.socket >= 0) {
        Admit(peer);
      } else if (errno != ECONNABORTED && !stopping_) {
        Relieve(errno);
      }
      JoinFinished();
    }
  }

  void Relieve(int error) {
    if (error == EMFILE || error == ENFILE) {
      const std::lock_guard lock(mutex_);
      if (!groups_[0].DropLongestWaiting()) groups_[1].DropLongestWaiting();
    }
    std::this_thread::sleep_for(kPause);
  }

  void Admit(const Listener::Peer& peer) {
    const std::lock_guard lock(mutex_);
    Group& group = groups_[peer.loopback ? 1 : 0];
    if (group.CountKept() >= options_.limits.connections && !group.DropLongestWaiting()) {
      close(peer.socket);
      return;
    }
    const auto connection = group.connections.insert(group.connections.end(), {peer.socket});
    try {
      connection->thread = std::thread(
          [this, &group, connection, peer] { Serve(group, connection, peer.loopback); });
    } catch (const std::system_error&) {
      close(peer.socket);
      group.connections.erase(connection);
      group.DropLongestWaiting();
    }
  }

  void Serve(Group& group, std::list<Connection>::iterator connection, bool loopback) {
    const auto enter = [&](Phase phase) {
      const std::lock_guard lock(mutex_);
      connection->phase = phase;
      connection->since = Clock::now();
      return !stopping_;
    };
    try {
      Converse({connection->socket, loopback, options_, group.buffered_bytes, enter});
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // No memory for this request. Its client sees the connection close, and the others go on.
    }
    const std::lock_guard lock(mutex_);
    close(connection->socket);
    finished_.splice(finished_.end(), group.connections, connection);
    left_.notify_all();
  }

  void Drain(std::chrono::milliseconds grace) {
    const Clock::time_point start = Clock::now();
    std::unique_lock lock(mutex_);
    while (!groups_[0].connections.empty() || !groups_[1].connections.empty()) {
      for (Group& group : groups_) {
        for (Connection& each : group.connections) {
          // A request that has already arrived is still read and answered.
          if (each.phase == Phase::kIdle) shutdown(each.socket, SHUT_RD);
          const bool overdue = Clock::now() > std::max(start, each.since) + grace;
          if (each.phase == Phase::kTransferring && overdue) each.Drop();
        }
      }
      left_.wait_for(lock, kPause);
    }
  }

  void JoinFinished() {
    std::list<Connection> finished;
    {
      const std::lock_guard lock(mutex_);
      finished.swap(finished_);
    }
    for (Connection& each : finished) each.thread.join();
  }

  const ServerOptions options_;
  const Listener listener_;
  std::atomic<bool> stopping_ = false;
  std::once_flag stopped_;

  std::mutex mutex_;
  std::condition_variable left_;
  std::array<Group, 2> groups_;  // Others, then loopback peers.
  std::list<Connection> finished_;

  std::thread acceptor_;
};

Server::Server(ServerOptions options) : impl_(std::make_unique<Impl>(std::move(options))) {
  AllowAllDescriptors();
}
Server::~Server() { Stop(); }
uint16_t Server::port() const { return impl_->port(); }
void Server::Stop(std::chrono::milliseconds grace) { impl_->Stop(grace); }

}  // namespace aliquot::http
