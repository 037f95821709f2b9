#include "agent/plugin/sweeper.h"

#include "agent/log.h"
#include "agent/plugin/pod_processes.h"

namespace aliquot::agent::plugin {
namespace {

constexpr Nanos kSweepPeriod = 30 * kSecond;
constexpr Nanos kResweepPeriod = 2 * kSecond;

}  // namespace

Sweeper::Sweeper(NodePods& pods, store::Store& store, const store::Library& library,
                 Instances& instances)
    : pods_(pods),
      store_(store),
      library_(library),
      instances_(instances),
      thread_([this](const std::stop_token& stop) { Loop(stop); }) {}

void Sweeper::Loop(const std::stop_token& stop) {
  const std::stop_callback wake(stop, [this] { pods_.departures().Ring(); });
  std::string last_problem;
  while (!stop.stop_requested()) {
    bool done = false;
    try {
      store_.Restore();
      const bool removed = RemoveEndedPods(stop);
      TidyLibraries();
      instances_.Tidy(stop);
      done = removed;
      last_problem.clear();
    } catch (const std::runtime_error& error) {
      const bool is_new = std::exchange(last_problem, error.what()) != error.what();
      if (is_new && !stop.stop_requested()) Log("cannot tidy up: " + last_problem);
    }
    pods_.departures().Sleep(done ? kSweepPeriod : kResweepPeriod);
  }
}

bool Sweeper::RemoveEndedPods(const std::stop_token& stop) {
  std::set<std::string> ended = store_.Pods();
  const auto booked = pods_.Booked();
  if (!booked) return true;
  std::erase_if(ended, [&](const std::string& uid) { return booked->contains(uid); });
  if (ended.empty()) return true;

  // The watch may not have told of a new pod yet. A list that starts after Pods() has it.
  for (const NodePod& pod : pods_.List(stop)) ended.erase(pod.uid);
  // A pod that was deleted by force runs on until the kubelet has stopped it.
  const std::set<std::string> lingering = PodsWithProcesses(ended);
  for (const std::string& uid : ended) {
    if (!lingering.contains(uid) && instances_.Release(uid)) store_.RemovePod(uid);
  }
  return false;  // The next sweep sees what stayed, or what a runtime made again.
}

void Sweeper::TidyLibraries() {
  const store::Store::Contents contents = store_.Read();
  library_.Restore(contents.Libraries());
  if (contents.complete) library_.RemoveAllBut(contents.Libraries());
}

}  // namespace aliquot::agent::plugin
