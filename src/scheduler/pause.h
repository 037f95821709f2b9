#pragma once

#include "kube/api/waiting.h"

namespace aliquot::scheduler {

// Sleeps, and returns false as soon as a stop is asked for.
inline bool Pause(const std::stop_token& stop, std::chrono::milliseconds time) {
  return kube::api::SleepUntil(std::chrono::steady_clock::now() + time, stop);
}

}  // namespace aliquot::scheduler
