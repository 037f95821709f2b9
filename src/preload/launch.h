#pragma once

#include "preload/process.h"

namespace aliquot::preload {

// Passes on the result of a launch that was work.
[[gnu::always_inline]] inline CUresult Launched(Watch& watch, CUstream stream, CUresult result) {
  if (result == CUDA_SUCCESS) [[likely]] {
    watch.card->pacer.AfterLaunch(watch, stream);
  } else {
    watch.card->pacer.AfterFailedLaunch();
  }
  return result;
}

// Paces a launch to `stream`, which is not null. `launch(process, watch, captured)` makes it.
template <typename Launch, typename Bare>
[[gnu::always_inline]] inline CUresult Paced(CUstream stream, Launch launch, Bare bare) {
  Process* process = Process::Limited();
  Watch* watch = process != nullptr ? process->WatchFor(stream) : nullptr;
  if (watch == nullptr) return bare();
  const bool is_work = watch->card->pacer.BeforeLaunch(*watch, stream);
  const CUresult result = launch(*process, *watch, !is_work);
  return is_work ? Launched(*watch, stream, result) : result;
}

}  // namespace aliquot::preload
