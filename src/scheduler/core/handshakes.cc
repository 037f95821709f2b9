#include "scheduler/core/handshakes.h"

#include <array>
#include <ctime>

namespace aliquot::scheduler {
namespace {

constexpr const char* kRequestForm = "Requesting_%Y-%m-%d %H:%M:%S";

std::string RequestAt(Handshakes::WallTime now) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(now);
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 64> text{};
  std::strftime(text.data(), text.size(), kRequestForm, &parts);
  return text.data();
}

// One whose time cannot be read is.
bool IsOverdue(const std::string& request, Handshakes::WallTime now) {
  std::tm parts{};
  if (strptime(request.c_str(), kRequestForm, &parts) == nullptr) return true;
  return timegm(&parts) < std::chrono::system_clock::to_time_t(now - kHandshakePatience);
}

}  // namespace

void Handshakes::See(const std::string& node, const std::string& key, Seen seen) {
  const std::lock_guard lock(mutex_);
  talks_[{node, key}].seen = std::move(seen);
}

void Handshakes::Forget(const std::string& node, const std::string& key) {
  const std::lock_guard lock(mutex_);
  talks_.erase({node, key});
}

std::vector<Handshakes::Write> Handshakes::TakeDue(WallTime now) {
  const std::lock_guard lock(mutex_);
  std::vector<Write> writes;
  for (auto& [subject, talk] : talks_) {
    if (talk.written <= now && now < talk.written + kHandshakeInterval) continue;
    const auto& [node, key] = subject;
    const Seen& seen = talk.seen;
    if (seen.value.find("Requesting") == std::string::npos) {
      if (seen.value.empty() && !seen.allocatable) continue;
      writes.push_back({node, key, RequestAt(now), ""});
    } else {
      if (seen.allocatable || !IsOverdue(seen.value, now)) continue;
      writes.push_back({node, key, std::nullopt, seen.version});
    }
    talk.written = now;
  }
  return writes;
}

}  // namespace aliquot::scheduler
