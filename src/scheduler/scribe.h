// The writes that no pod waits for: events, and HAMi's node label. Those that every placed pod
// gets are held back while pods are being bound, so that they do not slow a burst.
#pragma once

#include <atomic>
#include <deque>
#include <list>
#include <thread>

#include "kube/api/events.h"
#include "scheduler/state.h"

namespace aliquot::scheduler {

inline constexpr const char* kBadAnnotationEvent = "BadAnnotation";

// Thread-safe, and no method waits for the API server.
class Scribe {
 public:
  // `client` must outlive it.
  Scribe(kube::api::Client& client, kube::api::EventOptions options);

  void Tell(const PodId& pod, const std::string& reason, const std::string& message);
  void Warn(const PodId& pod, const std::string& reason, const std::string& message);
  void WarnOfNode(const std::string& name, const std::string& uid, const std::string& problem);

  void NoteBusy() { last_bind_ = Now(); }
  void NoteBound(const PodId& pod, const std::string& node, Books::Tally tally);

  // Every replica keeps the list, from its watch, so none is lost with a leader.
  void WantLabel(const PodId& pod, const std::string& node);
  void DropLabel(const std::string& uid);

  // Writes until `stop`. Labels are written only while `leading` says so.
  void Run(const std::stop_token& stop, const std::function<bool()>& leading);

 private:
  struct Placed {
    PodId pod;
    std::string node;
    Books::Tally tally = {};
  };

  // Each says whether it did something, and may be called again at once.
  bool WriteLabel(const std::stop_token& stop);
  bool WriteSuccess();

  kube::api::Client& client_;
  kube::api::EventRecorder events_;
  std::atomic<Time> last_bind_;

  std::mutex mutex_;
  std::deque<Placed> successes_;
  std::list<Placed> labels_;
  std::unordered_map<std::string, std::list<Placed>::iterator> labels_by_uid_;
};

}  // namespace aliquot::scheduler
