#include "agent/cards/publisher.h"

#include <condition_variable>
#include <mutex>
#include <thread>

#include "agent/cards/changes.h"
#include "agent/cards/node_report.h"
#include "agent/log.h"
#include "kube/api/events.h"
#include "kube/api/watcher.h"

namespace aliquot::agent::cards {
namespace {

namespace api = kube::api;
using namespace std::chrono_literals;

// Pauses that double while trouble lasts, and start afresh once it has stayed away.
class Backoff {
 public:
  explicit Backoff(api::Duration longest) : longest_(longest) {}

  api::Duration Next() {
    const auto now = api::Clock::now();
    pause_ = now - last_ > 2 * longest_ ? 50ms : std::clamp(2 * pause_, 50ms, longest_);
    last_ = now;
    return pause_;
  }

 private:
  api::Duration longest_;
  api::Duration pause_ = {};
  api::Clock::time_point last_ = {};
};

void LogLine(const std::string& line) { Log(line); }

}  // namespace

// The watch only raises doubts, since it may lag behind our own writes. A read settles them.
class Publisher::Loop {
 public:
  Loop(api::Client& client, Watcher& watcher, PublisherOptions options)
      : client_(client),
        watcher_(watcher),
        node_name_(std::move(options.node_name)),
        node_(api::Path(api::kNodes) / node_name_),
        state_{.pod = std::move(options.pod)},
        events_(client, {.component = "aliquot-agent", .host = node_name_, .log = LogLine}),
        subscription_(watcher.Subscribe([this] { Refresh(); })) {
    Refresh();
    thread_ = std::jthread([this](const std::stop_token& stop) { Run(stop); });
    node_watch_.emplace(
        client, api::Path(api::kNodes),
        api::WatchHandler{.changed = [this](const auto&, const auto& node) { OnNode(node); }},
        api::WatchOptions{.selector = api::Selector::Named(node_name_), .log = LogLine});
  }

  void SetPhase(kube::AgentState::Phase phase, const std::string& reason) {
    {
      const std::lock_guard lock(mutex_);
      state_.phase = phase;
      state_.reason = reason;
    }
    Refresh();
  }

  void SetPinned(std::map<std::string, int64_t> mib) {
    {
      const std::lock_guard lock(mutex_);
      if (state_.pinned_mib == mib) return;
      state_.pinned_mib = std::move(mib);
    }
    Refresh();
  }

  void SetResizeAnswers(const kube::ResizeAnswers& answers) {
    {
      const std::lock_guard lock(mutex_);
      answers_ = answers.empty() ? "" : kube::EncodeResizeAnswers(answers);
    }
    Refresh();
  }

  bool WaitUntilStored(Nanos patience) {
    Refresh();
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, std::chrono::nanoseconds(patience), [&] { return IsStored(); });
  }

 private:
  bool IsStored() const { return stored_ == report_ && !writing_; }

  void Refresh() {
    const std::lock_guard lock(mutex_);
    const std::shared_ptr<const Snapshot> snapshot = watcher_.snapshot();
    for (const Change& change : ChangesBetween(*told_, *snapshot)) {
      // By the kubelet's custom a node's name stands for its UID, and kubectl looks for that.
      events_.Record(
          {"Node", "", node_name_, node_name_, change.warning, change.reason, change.message});
    }
    told_ = snapshot;
    report_ = ReportOf(*snapshot, state_);
    if (answers_) report_[kube::kResizeAnswersKey] = *answers_;
    changed_.notify_all();
  }

  void OnNode(const kube::Value& node) {
    watcher_.LetGo(LetGoReason(node));
    const Annotations held = AnnotationsOf(node);
    const std::lock_guard lock(mutex_);
    if (!writing_ && Missing(report_, held).empty()) return;
    doubted_ = true;
    changed_.notify_all();
  }

  void Run(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [&] { return doubted_ || !IsStored(); })) {
      if (stop.stop_requested()) return;
      const Annotations report = report_;
      const bool was_stored = IsStored();
      doubted_ = false;
      writing_ = true;
      lock.unlock();
      const Outcome outcome = Store(report, stop);
      lock.lock();
      writing_ = false;
      stored_ = outcome == Outcome::kFailed ? Annotations() : report;
      changed_.notify_all();

      api::Duration pause = {};
      if (outcome == Outcome::kFailed) pause = failures_.Next();
      if (outcome == Outcome::kWritten && was_stored) {
        Log("restored the annotations of node " + node_name_ + ", which something else changed");
        pause = repairs_.Next();  // It may be another plugin, which would answer at once.
      }
      changed_.wait_for(lock, stop, pause, [&] { return report_ != report; });
    }
  }

  enum class Outcome : uint8_t { kHeldAlready, kWritten, kFailed };

  Outcome Store(const Annotations& report, const std::stop_token& stop) {
    const api::Call call = {.timeout = 10s, .attempts = 2, .idempotent = true, .stop = stop};
    try {
      const Annotations missing = Missing(report, AnnotationsOf(client_.Get(node_, call)));
      if (!missing.empty()) client_.MergePatch(node_, PatchFor(missing), call);
      problem_.clear();
      return missing.empty() ? Outcome::kHeldAlready : Outcome::kWritten;
    } catch (const std::runtime_error& error) {
      if (problem_ != error.what() && !stop.stop_requested()) {
        problem_ = error.what();
        Log("cannot annotate node " + node_name_ + ", and will try again: " + problem_);
      }
      return Outcome::kFailed;
    }
  }

  api::Client& client_;
  Watcher& watcher_;
  const std::string node_name_;
  const api::Path node_;

  // The writing thread's own.
  std::string problem_;
  Backoff failures_{10s};
  Backoff repairs_{30s};

  std::mutex mutex_;
  std::condition_variable_any changed_;
  kube::AgentState state_;
  std::optional<std::string> answers_;
  std::shared_ptr<const Snapshot> told_ = std::make_shared<const Snapshot>();
  Annotations report_;
  Annotations stored_;  // The report that the server was last known to hold.
  bool doubted_ = false;
  bool writing_ = false;

  api::EventRecorder events_;
  Watcher::Subscription subscription_;
  std::jthread thread_;
  std::optional<api::Watcher> node_watch_;
};

Publisher::Publisher(api::Client& client, Watcher& watcher, PublisherOptions options)
    : loop_(std::make_unique<Loop>(client, watcher, std::move(options))) {}

Publisher::~Publisher() = default;

void Publisher::SetPhase(kube::AgentState::Phase phase, const std::string& reason) {
  loop_->SetPhase(phase, reason);
}

void Publisher::SetPinned(std::map<std::string, int64_t> mib) { loop_->SetPinned(std::move(mib)); }

void Publisher::SetResizeAnswers(const kube::ResizeAnswers& answers) {
  loop_->SetResizeAnswers(answers);
}

bool Publisher::WaitUntilStored(Nanos patience) { return loop_->WaitUntilStored(patience); }

}  // namespace aliquot::agent::cards
