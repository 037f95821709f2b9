// One HTTP exchange at a time on each of a pool of connections. Only this part sees libcurl.
#pragma once

#include "kube/api/client.h"
#include "kube/api/credentials.h"

namespace aliquot::kube::api {

// For a 2xx answer that is read as it comes. What these throw ends the exchange and is passed on.
struct Receiver {
  std::function<void()> opened;
  std::function<void(std::string_view bytes)> received;
  Duration longest_silence;  // Takes the deadline's place once the answer has begun.
};

struct Exchange {
  enum class Failure : uint8_t { kNone, kNetwork, kCredentials, kTooLarge, kTimeout, kStopped };

  Failure failure = Failure::kNone;
  std::string cause = {};  // Of the failure.
  bool sent = false;       // Some of the request may have reached the server.
  int status = 0;          // Also after a failure, if the answer had begun.
  Duration retry_after = {};
  std::string body = {};
};

// Thread-safe.
class Transport {
 public:
  // Throws ConfigError. `config` must outlive it.
  Transport(const Config& config, std::string user_agent);
  ~Transport();

  // Sends a request other than a GET at most once.
  Exchange Perform(const Request& request, const Secrets& secrets, Clock::time_point deadline,
                   const std::stop_token& stop, const Receiver* receiver);

  bool encrypted() const { return base_url_.starts_with("https:"); }

 private:
  class Connection;

  std::unique_ptr<Connection> Take();
  void Keep(std::unique_ptr<Connection> connection);

  const Config& config_;
  const std::string user_agent_;
  std::string base_url_;
  std::string connect_to_;
  bool loopback_ = false;
  std::vector<std::string> headers_;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_;
};

}  // namespace aliquot::kube::api
