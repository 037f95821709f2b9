#pragma once

#include <utility>

#include "preload/capture.h"

namespace aliquot::preload {

// An event of our own, made when it is first recorded. Safe to use while any thread captures.
class OwnEvent {
 public:
  bool Record(CUcontext context, CUstream stream, unsigned flags = CU_EVENT_DISABLE_TIMING) {
    const RelaxedCapture relaxed;
    const ContextScope scope(context);
    if (event_ == nullptr && Cuda().cuEventCreate(&event_, flags) != CUDA_SUCCESS) {
      event_ = nullptr;
    }
    return event_ != nullptr && Cuda().cuEventRecord(event_, stream) == CUDA_SUCCESS;
  }

  // An error counts as finished: it is the program's to find, and no work runs after one.
  bool IsUnfinished() const {
    const RelaxedCapture relaxed;
    return event_ != nullptr && Cuda().cuEventQuery(event_) == CUDA_ERROR_NOT_READY;
  }

  // Both have finished, and were made with timing. 0 if the driver cannot tell.
  Nanos TimeSince(const OwnEvent& earlier) const {
    const RelaxedCapture relaxed;
    float milliseconds = 0;
    if (Cuda().cuEventElapsedTime(&milliseconds, earlier.event_, event_) != CUDA_SUCCESS ||
        milliseconds < 0) {
      return 0;
    }
    return static_cast<Nanos>(static_cast<double>(milliseconds) * kMillisecond);
  }

  // Not for an event whose context is gone, which took it along.
  void Destroy() {
    const RelaxedCapture relaxed;
    if (event_ != nullptr) Cuda().cuEventDestroy_v2(std::exchange(event_, nullptr));
  }

 private:
  CUevent event_ = nullptr;
};

}  // namespace aliquot::preload
