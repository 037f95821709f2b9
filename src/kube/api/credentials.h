// What a request proves itself with, kept fresh.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <stop_token>

#include "kube/api/config.h"

namespace aliquot::kube::api {

struct Secrets {
  std::string authority = {};
  std::string certificate = {};
  std::string key = {};
  std::string token = {};
  std::chrono::system_clock::time_point renew_at = std::chrono::system_clock::time_point::max();
};

// Thread-safe.
class Credentials {
 public:
  // Reads the files, and throws ConfigError. `config` must outlive it.
  explicit Credentials(const Config& config);

  // Reads the files again or runs the exec plugin if that is due. A file that can no longer be read
  // keeps its last content. Throws ConfigError if the plugin fails.
  std::shared_ptr<const Secrets> Current(std::chrono::steady_clock::time_point deadline,
                                         const std::stop_token& stop);

  // These did not work, so Current is to look for newer ones.
  void Doubt(const std::shared_ptr<const Secrets>& secrets);

 private:
  Secrets ReadFiles() const;
  std::shared_ptr<const Secrets> Fresh();  // Null if they are due.

  const Config& config_;
  std::timed_mutex renewing_;
  std::mutex mutex_;
  std::shared_ptr<const Secrets> current_;
  bool doubted_;
};

}  // namespace aliquot::kube::api
