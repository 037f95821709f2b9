#include "scheduler/node_lock.h"

#include <thread>

#include "kube/api/error.h"
#include "kube/api/timestamp.h"
#include "scheduler/log.h"
#include "scheduler/node_annotation.h"

namespace aliquot::scheduler {
namespace {

namespace api = kube::api;

// The kubelet and the plugin write the node too, which spoils a conditional patch.
constexpr int kLockAttempts = 5;

api::Call LockCall() { return {.timeout = std::chrono::seconds(5)}; }

}  // namespace

NodeLock::Found NodeLock::Read() const {
  const kube::Value node = client_.Get(api::Path(api::kNodes) / node_, LockCall());
  const kube::Field metadata = kube::Field(node)["metadata"];
  return {metadata["annotations"][lock_.key].Text(), metadata["resourceVersion"].Text()};
}

bool NodeLock::IsOurs(const std::string& value) const {
  if (lock_.form == vendors::Lock::Form::kTime) return !value.empty() && value == written_;
  return value.ends_with("," + pod_.name_space + "," + pod_.name);
}

// Also if nobody could tell whose it is, or its pod will never come to this node's plugin.
bool NodeLock::IsStale(const std::string& value) const {
  const std::vector<std::string_view> parts = placement::Split(value, ',');
  const auto since = api::ParseTimestamp(std::string(parts.front()));
  if (!since || *since < std::chrono::system_clock::now() - lifetime()) return true;
  if (parts.size() == 1) return false;
  if (parts.size() != 3 || parts[1].empty() || parts[2].empty()) return true;
  const auto holder = client_.Find(api::Path(api::kPods, parts[1]) / parts[2], LockCall());
  if (!holder) return true;
  const std::string node = kube::Field(*holder)["spec"]["nodeName"].Text();
  const std::string phase = kube::Field(*holder)["status"]["phase"].Text();
  return (!node.empty() && node != node_) || phase == "Succeeded" || phase == "Failed";
}

bool NodeLock::TryToTake() {
  for (int attempt = 0; attempt < kLockAttempts; ++attempt) {
    const Found found = Read();
    inherited_ = IsOurs(found.value);
    if (!found.value.empty() && !inherited_ && !IsStale(found.value)) return false;
    written_ = api::FormatTimestamp(std::chrono::system_clock::now());
    if (lock_.form == vendors::Lock::Form::kTimeAndPod)
      written_ += "," + pod_.name_space + "," + pod_.name;
    try {
      AnnotateNode(client_, node_, lock_.key, written_, found.version, LockCall());
      return true;
    } catch (const api::Error& error) {
      if (!error.conflict()) throw;
      written_.clear();  // Another pod's may hold the same second.
    }
  }
  return false;
}

std::string NodeLock::Take() {
  using namespace std::chrono_literals;
  const auto deadline = api::Clock::now() + rules_.patience;
  for (api::Duration pause = 50ms; !TryToTake(); pause = std::min<api::Duration>(2 * pause, 1s)) {
    if (api::Clock::now() + pause > deadline) {
      return "node " + node_ + " has been locked within " + std::to_string(lifetime() / 1s) +
             "s: node lock contention";
    }
    std::this_thread::sleep_for(pause);
  }
  return "";
}

void NodeLock::Release() {
  for (int attempt = 1; !written_.empty(); ++attempt) {
    try {
      const Found found = Read();
      if (IsOurs(found.value))
        AnnotateNode(client_, node_, lock_.key, std::nullopt, found.version, LockCall());
      return;
    } catch (const api::Error& error) {
      if (error.conflict() && attempt < kLockAttempts) continue;
      return Log("cannot unlock " + node_ + ": " + error.what());
    }
  }
}

}  // namespace aliquot::scheduler
