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

  // The program's own time, from the timed launch to the next, is that outside our calls.
  void BackToProgram();
  bool IsNextLaunch(Nanos now);

  // Once, when the timed launch has finished: its length, or the time until the next if that is
  // less.
  std::optional<Nanos> Take();

  // `gone` is a context or its owner.
  void Forget(const void* gone);

 private:
  enum class State { kIdle, kStarted, kStopped, kFollowed };

  bool MayCallDriver() const { return !in_flight_.suspended() && !AnyCapture(); }

  const InFlight& in_flight_;
  State state_ = State::kIdle;
  const Watch* watch_ = nullptr;
  CUcontext context_ = nullptr;  // Of the events.
  const void* owner_ = nullptr;
  OwnEvent before_;
  OwnEvent after_;
  Nanos in_program_since_ = 0;
  Nanos until_next_ = 0;
};

}  // namespace aliquot::preload
