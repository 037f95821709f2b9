#pragma once

#include "preload/process.h"

namespace aliquot::preload {

// Paces a launch to `stream`, which is not null. `launch(process, watch, captured)` makes it.
template <typename Launch, typename Bare>
[[gnu::always_inline]] inline CUresult Paced(CUstream stream, Launch launch, Bare bare) {
  Process* process = Process::Limited();
  Watch* watch = process != nullptr ? process->WatchFor(stream) : nullptr;
  if (watch == nullptr) return bare();
  Pacer& pacer = watch->card->pacer;
  const bool is_work = pacer.BeforeLaunch(*watch, stream);
  const CUresult result = launch(*process, *watch, !is_work);
  if (result == CUDA_SUCCESS && is_work) [[likely]] {
    pacer.AfterLaunch(*watch, stream);
  } else if (is_work) {
    pacer.AfterFailedLaunch();
  }
  return result;
}

}  // namespace aliquot::preload
