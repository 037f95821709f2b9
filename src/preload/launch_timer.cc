#include "preload/launch_timer.h"

#include <algorithm>

namespace aliquot::preload {

bool LaunchTimer::Start(const Watch& watch, CUstream stream) {
  if (state_ != State::kIdle || !MayCallDriver() || watch.key == 0) return false;
  if (std::exchange(context_, watch.context) != watch.context) {
    before_.Destroy();
    after_.Destroy();
  }
  owner_ = watch.owner;
  watch_ = &watch;
  if (before_.Record(context_, stream, CU_EVENT_DEFAULT)) state_ = State::kStarted;
  in_program_since_ = Now();
  return state_ == State::kStarted;
}

void LaunchTimer::Stop(const Watch& watch, CUstream stream) {
  if (state_ != State::kStarted) return;
  until_next_ = Now() - in_program_since_;
  const bool recorded =
      &watch == watch_ && MayCallDriver() && after_.Record(context_, stream, CU_EVENT_DEFAULT);
  state_ = recorded ? State::kStopped : State::kIdle;
}

void LaunchTimer::BackToProgram() {
  if (state_ == State::kStopped) in_program_since_ = Now();
}

bool LaunchTimer::IsNextLaunch(Nanos now) {
  if (state_ != State::kStopped) return false;
  until_next_ += now - in_program_since_;
  state_ = State::kFollowed;
  return true;
}

std::optional<Nanos> LaunchTimer::Take() {
  if (state_ != State::kFollowed || !MayCallDriver() || after_.IsUnfinished()) return std::nullopt;
  state_ = State::kIdle;
  const ContextScope scope(context_);
  return std::min(after_.TimeSince(before_), until_next_);
}

void LaunchTimer::Forget(const void* gone) {
  if (context_ != gone && owner_ != gone) return;
  before_ = after_ = {};
  context_ = nullptr;
  owner_ = nullptr;
  Cancel();
}

}  // namespace aliquot::preload
