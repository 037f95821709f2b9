// A certificate that somebody else renews, such as cert-manager.
#pragma once

#include <functional>
#include <thread>

#include "http/credentials.h"

namespace aliquot::tls {

// Sets `credentials` from two PEM files, now and within a second of each change. While the files
// are missing, half written or no pair, the last good pair stays, and `log` is told once.
class FileFollower {
 public:
  // Throws std::runtime_error, naming the files, if they cannot be used now.
  FileFollower(std::shared_ptr<http::Credentials> credentials, std::string certificate_file,
               std::string key_file, std::function<void(const std::string&)> log);

 private:
  // Says whether the files had changed.
  bool Load();
  void Follow(const std::stop_token& stop);

  const std::shared_ptr<http::Credentials> credentials_;
  const std::string certificate_file_;
  const std::string key_file_;
  const std::function<void(const std::string&)> log_;
  std::pair<std::string, std::string> loaded_;
  std::jthread thread_;
};

// All of a PEM file, such as --client-ca-file. Throws std::runtime_error, naming it.
std::string ReadPemFile(const std::string& path);

}  // namespace aliquot::tls
