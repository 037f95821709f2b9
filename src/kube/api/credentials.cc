#include "kube/api/credentials.h"

#include "kube/api/exec_plugin.h"
#include "kube/api/material.h"

namespace aliquot::kube::api {
namespace {

using namespace std::chrono_literals;

// The kubelet replaces a token at least two minutes before it expires.
constexpr auto kRereadAfter = 30s;

std::string Content(const Material& material) {
  if (!material.text.empty() || material.file.empty()) return material.text;
  std::string text = ReadSmallFile(material.file);
  if (text.empty()) throw ConfigError(material.file + " is empty");
  return text;
}

}  // namespace

Credentials::Credentials(const Config& config)
    : config_(config),
      current_(std::make_shared<const Secrets>(ReadFiles())),
      doubted_(config.exec.has_value()) {}

Secrets Credentials::ReadFiles() const {
  return {Content(config_.authority), Content(config_.certificate), Content(config_.key),
          HeaderValue(Content(config_.token), "the token"),
          std::chrono::system_clock::now() + kRereadAfter};
}

std::shared_ptr<const Secrets> Credentials::Fresh() {
  const std::lock_guard lock(mutex_);
  return doubted_ || std::chrono::system_clock::now() >= current_->renew_at ? nullptr : current_;
}

std::shared_ptr<const Secrets> Credentials::Current(std::chrono::steady_clock::time_point deadline,
                                                    const std::stop_token& stop) {
  if (auto secrets = Fresh()) return secrets;
  std::unique_lock turn(renewing_, std::defer_lock);
  while (!turn.try_lock_for(50ms)) {
    if (stop.stop_requested() || std::chrono::steady_clock::now() > deadline) {
      throw ConfigError("gave up waiting for credentials");
    }
  }
  if (auto secrets = Fresh()) return secrets;

  Secrets next;
  try {
    next = ReadFiles();
  } catch (const ConfigError&) {
    next = *current_;
    next.renew_at = std::chrono::system_clock::now() + 1s;
  }
  if (config_.exec) next = RunExecPlugin(*config_.exec, config_, next.authority, deadline, stop);
  const std::lock_guard lock(mutex_);
  doubted_ = false;
  return current_ = std::make_shared<const Secrets>(std::move(next));
}

void Credentials::Doubt(const std::shared_ptr<const Secrets>& secrets) {
  const std::lock_guard lock(mutex_);
  if (secrets == current_) doubted_ = true;
}

}  // namespace aliquot::kube::api
