#include "scheduler/resizer.h"

#include <utility>

#include "kube/annotations.h"
#include "scheduler/log.h"
#include "scheduler/pause.h"
#include "scheduler/pod_path.h"

namespace aliquot::scheduler {
namespace {

namespace api = kube::api;

using kube::ResizeStatus;
using kube::Value;
using namespace std::chrono_literals;

std::string InWords(const kube::CardAmounts& amounts) {
  return std::to_string(amounts.memory_mib) + " MiB and " +
         (amounts.compute == 0 ? "unthrottled" : std::to_string(amounts.compute) + "%") +
         " compute";
}

}  // namespace

Resizer::Resizer(State& state, api::Client& client, const Leadership& leadership, Scribe& scribe,
                 placement::SwapFactor factor)
    : state_(state),
      client_(client),
      leadership_(leadership),
      scribe_(scribe),
      factor_(factor),
      thread_([this](const std::stop_token& stop) { KeepResizing(stop); }) {}

void Resizer::KeepResizing(const std::stop_token& stop) {
  while (Pause(stop, 50ms)) {
    while (!stop.stop_requested() && leadership_.leading()) {
      std::unique_lock lock(state_.mutex);
      const std::optional<ResizeStep> step = state_.books.TakeResizeStep(factor_, Now());
      lock.unlock();
      if (!step) break;
      Write(*step, stop);
    }
  }
}

void Resizer::Write(const ResizeStep& step, const std::stop_token& stop) {
  std::vector<kube::Member> annotations = {
      {kube::kResizeStatusKey, Value::String(EncodeResizeStatus(step.status))}};
  if (step.booking) {
    annotations.push_back(
        {kube::kAllocatedKey, Value::String(kube::EncodeSlices(step.booking->containers))});
  }
  const Value metadata = Value::Map({{"resourceVersion", Value::String(step.version)},
                                     {"annotations", Value::Map(std::move(annotations))}});
  try {
    client_.MergePatch(PathOf(step.pod), Value::Map({{"metadata", metadata}}),
                       {.timeout = 5s, .stop = stop});
    Announce(step);
  } catch (const api::Error& error) {
    if (error.not_found() || error.conflict() || stop.stop_requested()) return;
    Log(std::string("cannot write a resize: ") + error.what());
    if (error.outcome() == api::Error::Outcome::kUnknown) return;
    const std::lock_guard lock(state_.mutex);
    state_.books.ResizeNotWritten(step);
  }
}

void Resizer::Announce(const ResizeStep& step) {
  const ResizeStatus& status = step.status;
  if (status.state == ResizeStatus::State::kBooked) return;
  state_.counters.CountResize(status.state == ResizeStatus::State::kDone);
  if (status.state == ResizeStatus::State::kRefused) {
    return scribe_.Warn(step.pod, "ResizeRefused", status.reason);
  }
  const std::string amounts = placement::Join(status.target, "; ", [](const auto& entry) {
    return InWords(entry.second) + " of " + entry.first;
  });
  scribe_.Tell(step.pod, "Resized", "container " + status.container + " has " + amounts);
}

}  // namespace aliquot::scheduler
