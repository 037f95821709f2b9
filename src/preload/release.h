#pragma once

#include "preload/process.h"

namespace aliquot::preload {

// Makes the driver call that frees `taken`, and gives its bytes back if that succeeds.
template <typename Free>
CUresult FreeHolding(Process& process, const Holdings::Taken& taken, Free free) {
  std::optional<Releasing> releasing;
  if (taken.last) releasing.emplace();
  const CUresult result = free();
  if (result != CUDA_SUCCESS) {
    process.holdings.PutBack(taken);
  } else if (taken.last) {
    taken.holding.card->budget.Release(taken.holding.kind, taken.holding.bytes);
  }
  return result;
}

// The same for a handle whose true size only NVML knows.
template <typename Handle>
CUresult FreeMeasured(Handle handle, CUresult (*free)(Handle)) {
  Process* process = Process::IfOpen();
  const auto taken = process != nullptr ? process->holdings.Take(KeyOf(handle)) : std::nullopt;
  if (!taken) return free(handle);
  Growth shrinkage(taken->holding.card->budget);
  const CUresult result = FreeHolding(*process, *taken, [&] { return free(handle); });
  shrinkage.MeasureRelease(taken->holding.kind);
  return result;
}

}  // namespace aliquot::preload
