#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>

namespace aliquot::scheduler {

// Sleeps, and returns false as soon as a stop is asked for.
inline bool Pause(const std::stop_token& stop, std::chrono::milliseconds time) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace aliquot::scheduler
