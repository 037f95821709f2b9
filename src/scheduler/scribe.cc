#include "scheduler/scribe.h"

#include "kube/annotations.h"
#include "scheduler/log.h"
#include "scheduler/pause.h"
#include "scheduler/pod_path.h"

namespace aliquot::scheduler {
namespace {

namespace api = kube::api;

using kube::Value;
using namespace std::chrono_literals;

// While binds come closer together than this, one pod is dealt with in this time.
constexpr auto kLull = 200ms;

constexpr size_t kMostSuccesses = 10'000;  // Past it, the oldest go untold.
constexpr size_t kLongestLabelValue = 63;

}  // namespace

Scribe::Scribe(api::Client& client, api::EventOptions options)
    : client_(client), events_(client, std::move(options)) {}

void Scribe::Tell(const PodId& pod, const std::string& reason, const std::string& message) {
  events_.Record({"Pod", pod.name_space, pod.name, pod.uid, /*warning=*/false, reason, message});
}

void Scribe::Warn(const PodId& pod, const std::string& reason, const std::string& message) {
  events_.Record({"Pod", pod.name_space, pod.name, pod.uid, /*warning=*/true, reason, message});
}

void Scribe::WarnOfNode(const std::string& name, const std::string& uid,
                        const std::string& problem) {
  Log("node " + name + ": " + problem);
  events_.Record({"Node", "", name, uid, /*warning=*/true, kBadAnnotationEvent, problem});
}

void Scribe::NoteBound(const PodId& pod, const std::string& node, Books::Tally tally) {
  const std::lock_guard lock(mutex_);
  if (successes_.size() == kMostSuccesses) successes_.pop_front();
  successes_.push_back({pod, node, tally});
}

void Scribe::WantLabel(const PodId& pod, const std::string& node) {
  const std::lock_guard lock(mutex_);
  if (node.size() > kLongestLabelValue || labels_by_uid_.contains(pod.uid)) return;
  labels_by_uid_[pod.uid] = labels_.insert(labels_.end(), {pod, node});
}

void Scribe::DropLabel(const std::string& uid) {
  const std::lock_guard lock(mutex_);
  if (const auto wanted = labels_by_uid_.extract(uid)) labels_.erase(wanted.mapped());
}

void Scribe::Run(const std::stop_token& stop, const std::function<bool()>& leading) {
  while (!stop.stop_requested()) {
    const bool labelled = leading() && WriteLabel(stop);
    const bool told = WriteSuccess();
    if ((!labelled && !told) || Now() < last_bind_.load() + kLull) Pause(stop, kLull);
  }
}

bool Scribe::WriteLabel(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (labels_.empty()) return false;
  const Placed placed = labels_.front();
  labels_.splice(labels_.end(), labels_, labels_.begin());  // Should it fail, others go first.
  lock.unlock();

  const Value labels = Value::Map({{kube::kAssignedNodeKey, Value::String(placed.node)}});
  const Value metadata = Value::Map({{"uid", Value::String(placed.pod.uid)}, {"labels", labels}});
  try {
    client_.MergePatch(PathOf(placed.pod), Value::Map({{"metadata", metadata}}),
                       {.idempotent = true, .stop = stop});
  } catch (const api::Error& error) {
    const bool refused = error.status() / 100 == 4 && error.status() != 429;
    if (!refused) return false;
    if (!error.not_found() && !error.conflict()) Log(error.what());
  }
  DropLabel(placed.pod.uid);
  return true;
}

bool Scribe::WriteSuccess() {
  std::unique_lock lock(mutex_);
  if (successes_.empty()) return false;
  const auto [pod, node, tally] = std::move(successes_.front());
  successes_.pop_front();
  lock.unlock();

  api::Event event{"Pod", pod.name_space, pod.name, pod.uid};
  if (tally.fitting > 0) {
    event.reason = "FilteringSucceed";
    event.message = "find fit node(" + node + "), " +
                    std::to_string(tally.offered - tally.fitting) + " nodes not fit, " +
                    std::to_string(tally.fitting) + " nodes fit";
    events_.Record(event);
  }
  event.reason = "BindingSucceed";
  event.message = "Successfully binding node [" + node + "] to " + pod.path();
  events_.Record(event);
  return events_.Flush(1s);  // Otherwise these would fill its queue, and crowd warnings out.
}

}  // namespace aliquot::scheduler
