// Times one launch at a time on the card, between two events of our own.
//
// Pacer keeps it under its lock.
#pragma once

#include <optional>

#include "preload/in_flight.h"

namespace aliquot::preload {

class LaunchTimer {
 public:
  explicit LaunchTimer(const InFlight& in_flight) : in_flight_(in_flight) {}

  // Just before and just after a launch, by the thread that makes it. Start is false if this one
  // is not timed, and Stop ignores such a launch.
  bool Start(const Watch& watch, CUstream stream);
  void Stop(const Watch& watch, CUstream stream);
  void Cancel() { state_ = State::kIdle; }

  // The length of the timed launch, once: when it has finished.
  std::optional<Nanos> Take();

  // `gone` is a context or its owner.
  void Forget(const void* gone);

 private:
  enum class State { kIdle, kStarted, kStopped };

  bool MayCallDriver() const { return !in_flight_.suspended() && !AnyCapture(); }

  const InFlight& in_flight_;
  State state_ = State::kIdle;
  const Watch* watch_ = nullptr;
  CUcontext context_ = nullptr;  // Of the events.
  const void* owner_ = nullptr;
  OwnEvent before_;
  OwnEvent after_;
};

}  // namespace aliquot::preload
