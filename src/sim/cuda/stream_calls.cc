// Entry points for streams and events.
#include <algorithm>

#include "sim/cuda/streams.h"

namespace aliquot::cuda {

using namespace sim;

namespace {

// On an H200 the first few streams take nothing, and 200 take about 100 MiB.
constexpr uint64_t kFreeStreams = 4;
constexpr uint64_t kStreamsPerBlock = 4;

void CreateStream(Process& process, const std::shared_ptr<Context>& context, unsigned flags,
                  CUstream& handle) {
  Require(flags <= CU_STREAM_NON_BLOCKING);
  const auto stream = AddStream(process, context, flags);
  Charge& charge = context->memory->streams;
  const uint64_t blocks = Excess(context->streams.size(), kFreeStreams) / kStreamsPerBlock;
  charge.Resize(std::max(charge.bytes(), blocks * kBlock));
  handle = process.Register(stream, context.get())->As<CUstream>();
}

std::vector<TaskPtr> WorkToAwait(Process& process, CUstream handle) {
  const auto stream = FindStream(process, handle);
  RequireNotCapturing(process, *stream);
  RequireSafeDuringCaptures(process);
  // In the driver, a launch that waits for room holds the stream's lock.
  if (const TaskPtr oldest = stream->holding_up_launch; !process.engine->IsDone(oldest)) {
    process.WaitFor(oldest);
  }
  if (stream != stream->context->legacy) return {stream->last()};
  return Predecessors(*stream);
}

std::vector<TaskPtr> WorkToAwait(Process& process, CUevent handle) {
  const auto event = FindEvent(process, handle);
  if (event->capture) {
    event->capture->invalidated = true;
    throw Failure{CUDA_ERROR_CAPTURED_EVENT};
  }
  RequireSafeDuringCaptures(process);
  return {event->task};
}

CUresult Query(Process& process, const std::vector<TaskPtr>& tasks) {
  process.engine->Advance();
  process.RequireNoFault();
  const auto is_done = [&](const TaskPtr& task) { return process.engine->IsDone(task); };
  return std::ranges::all_of(tasks, is_done) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

void Await(Process& process, const std::vector<TaskPtr>& tasks) {
  process.Synchronize(tasks);
  process.RequireNoFault();
}

// A stream that waits for a captured event becomes part of that capture.
void JoinCapture(const std::shared_ptr<Stream>& stream, const Event& event) {
  Capture& capture = *event.capture;
  Require(!capture.streams.empty());
  if (stream == stream->context->legacy) {
    capture.invalidated = true;
    throw Failure{CUDA_ERROR_STREAM_CAPTURE_IMPLICIT};
  }
  if (!stream->capture) {
    stream->capture = event.capture;
    stream->captured_last.clear();
    capture.streams.push_back(stream);
  } else if (stream->capture != event.capture) {
    stream->capture->invalidated = capture.invalidated = true;
    throw Failure{CUDA_ERROR_STREAM_CAPTURE_MERGE};
  }
  stream->captured_last.insert(event.captured_last.begin(), event.captured_last.end());
}

}  // namespace

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return Call([&](Process& process) {
    CreateStream(process, process.CurrentContext(), flags, NotNull(stream));
  });
}

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int /*priority*/) {
  return cuStreamCreate(stream, flags);
}

CUresult cuGreenCtxStreamCreate(CUstream* stream, CUgreenCtx green, unsigned flags,
                                int /*priority*/) {
  return Call([&](Process& process) {
    Require(flags == CU_STREAM_NON_BLOCKING);
    CreateStream(process, process.FindContext(reinterpret_cast<CUcontext>(green)), flags,
                 NotNull(stream));
  });
}

CUresult cuStreamDestroy_v2(CUstream handle) {
  return Call([&](Process& process) {
    const auto stream = FindStream(process, handle);
    Require(stream->handle != 0, CUDA_ERROR_INVALID_HANDLE);
    if (const auto capture = stream->capture; capture && capture->streams.front() == stream) {
      EndCapture(process, *capture);
    }
    process.Destroy(*stream);
  });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return Call([&](Process& process) {
    NotNull(context) = FindStream(process, stream)->context->As<CUcontext>();
  });
}

CUresult cuStreamGetDevice(CUstream stream, CUdevice* device) {
  return Call(
      [&](Process& process) { NotNull(device) = FindStream(process, stream)->context->device; });
}

CUresult cuStreamGetFlags(CUstream stream, unsigned* flags) {
  return Call([&](Process& process) { NotNull(flags) = FindStream(process, stream)->flags; });
}

CUresult cuStreamQuery(CUstream stream) {
  return Call([&](Process& process) { return Query(process, WorkToAwait(process, stream)); });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return Call([&](Process& process) { Await(process, WorkToAwait(process, stream)); });
}

CUresult cuStreamWaitEvent(CUstream stream_handle, CUevent event_handle, unsigned /*flags*/) {
  return Call([&](Process& process) {
    const auto stream = FindStream(process, stream_handle);
    const auto event = FindEvent(process, event_handle);
    if (event->capture) return JoinCapture(stream, *event);
    if (!stream->capture) {
      Enqueue(process, *stream, {}, TaskPtr(event->task));
    } else if (event->task) {
      stream->capture->invalidated = true;
      throw Failure{CUDA_ERROR_STREAM_CAPTURE_ISOLATION};
    }
  });
}

CUresult cuEventCreate(CUevent* handle, unsigned flags) {
  return Call([&](Process& process) {
    Require(handle != nullptr);
    const auto event = process.Create<Event>(process.CurrentContext().get());
    event->flags = flags;
    *handle = event->As<CUevent>();
  });
}

CUresult cuEventDestroy_v2(CUevent event) {
  return Call([&](Process& process) { process.Destroy(*FindEvent(process, event)); });
}

CUresult cuEventRecord(CUevent event_handle, CUstream stream_handle) {
  return Call([&](Process& process) {
    const auto event = FindEvent(process, event_handle);
    const auto stream = FindStream(process, stream_handle);
    Require(event->owner == stream->context.get(), CUDA_ERROR_INVALID_HANDLE);
    if (stream->capture) {
      Require(!stream->capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
      event->captured_last = stream->captured_last;
    } else {
      const bool timed = (event->flags & CU_EVENT_DISABLE_TIMING) == 0;
      event->task = Enqueue(process, *stream, {.work = {.timed = timed}});
    }
    event->capture = stream->capture;
  });
}

CUresult cuEventQuery(CUevent event) {
  return Call([&](Process& process) { return Query(process, WorkToAwait(process, event)); });
}

CUresult cuEventSynchronize(CUevent event) {
  return Call([&](Process& process) { Await(process, WorkToAwait(process, event)); });
}

CUresult cuEventElapsedTime_v2(float* milliseconds, CUevent start, CUevent end) {
  return Call([&](Process& process) {
    const TaskPtr first = FindEvent(process, start)->task;
    const TaskPtr last = FindEvent(process, end)->task;
    Require(first && last && first->work.timed && last->work.timed, CUDA_ERROR_INVALID_HANDLE);
    Require(Query(process, {first, last}) == CUDA_SUCCESS, CUDA_ERROR_NOT_READY);
    NotNull(milliseconds) = static_cast<float>(last->wall_end - first->wall_end) / kMillisecond;
  });
}

CUresult cuStreamDestroy(CUstream stream) { return cuStreamDestroy_v2(stream); }
CUresult cuEventDestroy(CUevent event) { return cuEventDestroy_v2(event); }

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return cuEventElapsedTime_v2(milliseconds, start, end);
}

}  // namespace aliquot::cuda
