// Writes the scheduler's steps of resizing running pods (core/resizing.h).
#pragma once

#include <thread>

#include "scheduler/leadership.h"
#include "scheduler/scribe.h"
#include "scheduler/state.h"

namespace aliquot::scheduler {

// Works on a thread of its own until it is destroyed. All that it is given must outlive it.
class Resizer {
 public:
  Resizer(State& state, kube::api::Client& client, const Leadership& leadership, Scribe& scribe,
          placement::SwapFactor factor);

 private:
  void KeepResizing(const std::stop_token& stop);
  void Write(const ResizeStep& step, const std::stop_token& stop);
  void Announce(const ResizeStep& step);

  State& state_;
  kube::api::Client& client_;
  const Leadership& leadership_;
  Scribe& scribe_;
  const placement::SwapFactor factor_;
  std::jthread thread_;
};

}  // namespace aliquot::scheduler
