#include "sim/cuda/streams.h"

#include <algorithm>

#include "sim/cuda/graphs.h"

namespace aliquot::sim {
namespace {

constexpr size_t kQueueDepth = 1024;

// A full queue of the shortest kernels lasts ten times as long, so the card never runs dry.
constexpr Nanos kShortestQueueWait = 200 * kMicrosecond;

bool IsLegacy(const Stream& stream) { return &stream == stream.context->legacy.get(); }

bool BlocksLegacyStream(const Capture& capture, const Stream& legacy) {
  return IsLegacy(legacy) && std::ranges::any_of(capture.streams, [&](const auto& stream) {
           return stream->context == legacy.context && stream->blocks();
         });
}

void InvalidateIf(const Process& process, CUresult result,
                  const std::function<bool(const Capture&)>& forbids) {
  bool forbidden = false;
  for (const auto& capture : process.captures) {
    if (forbids(*capture)) forbidden = capture->invalidated = true;
  }
  Require(!forbidden, result);
}

}  // namespace

std::shared_ptr<Stream> AddStream(Process& process, const std::shared_ptr<Context>& context,
                                  unsigned flags) {
  std::erase_if(context->streams, [&](const auto& stream) {
    return stream.use_count() == 1 && process.engine->IsDone(stream->last());
  });
  auto stream = std::make_shared<Stream>();
  stream->context = context;
  stream->flags = flags;
  return context->streams.emplace_back(std::move(stream));
}

std::shared_ptr<Stream> FindStream(Process& process, CUstream handle) {
  if (handle == nullptr || handle == LegacyStream()) return process.CurrentContext()->legacy;
  if (handle == PerThreadStream()) {
    const auto context = process.CurrentContext();
    auto& stream = Thread::Current().streams[context->handle];
    // One from before a reset is no longer among the context's.
    if (std::ranges::find(context->streams, stream) == context->streams.end()) {
      stream = AddStream(process, context, 0);
    }
    return stream;
  }
  if (auto stream = process.TryFind<Stream>(handle)) {
    process.RequireNoFault();
    return stream;
  }
  Require(process.WasIssued(handle), CUDA_ERROR_INVALID_HANDLE);
  process.UsedAfterDestroy("stream", CUDA_ERROR_INVALID_HANDLE);
}

std::shared_ptr<Event> FindEvent(const Process& process, CUevent handle) {
  if (auto event = process.TryFind<Event>(handle)) {
    process.RequireNoFault();
    return event;
  }
  Require(process.WasIssued(handle), CUDA_ERROR_INVALID_HANDLE);
  process.UsedAfterDestroy("event", CUDA_ERROR_INVALID_HANDLE);
}

std::vector<TaskPtr> Predecessors(const Stream& stream) {
  std::vector<TaskPtr> tasks = {stream.last()};
  if (IsLegacy(stream)) {
    for (const auto& other : stream.context->streams) {
      if (other->blocks() && !other->queue.empty()) tasks.push_back(other->last());
    }
  } else if (stream.blocks()) {
    tasks.push_back(stream.context->legacy->last());
  }
  return tasks;
}

std::vector<TaskPtr> AllWork(const Context& context) {
  std::vector<TaskPtr> tasks;
  tasks.reserve(context.streams.size());
  for (const auto& stream : context.streams) tasks.push_back(stream->last());
  return tasks;
}

std::vector<TaskPtr> BeginEnqueue(Process& process, Stream& stream) {
  RequireNotCapturing(process, stream);
  process.engine->Advance();
  for (;;) {
    while (!stream.queue.empty() && process.engine->IsDone(stream.queue.front())) {
      stream.queue.pop_front();
    }
    if (stream.queue.size() < kQueueDepth) return Predecessors(stream);
    const TaskPtr oldest = stream.holding_up_launch = stream.queue.front();
    process.WaitFor(oldest, kShortestQueueWait);
    if (!stream.context->active()) {
      process.UsedAfterDestroy("context", CUDA_ERROR_CONTEXT_IS_DESTROYED);
    }
  }
}

TaskPtr Enqueue(Process& process, Stream& stream, Command command, const TaskPtr& also_after) {
  if (const auto& capture = stream.capture) {
    Require(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    const Node& node = AddNode(process, *capture->graph, std::move(command), stream.captured_last);
    stream.captured_last = {node.index};
    return nullptr;
  }
  std::vector<TaskPtr> after = BeginEnqueue(process, stream);
  if (also_after) after.push_back(also_after);
  return stream.queue.emplace_back(
      process.Submit(stream.context->card, std::move(command.work), std::move(after)));
}

void RequireSafeDuringCaptures(Process& process) {
  const Thread& thread = Thread::Current();
  if (process.captures.empty() || thread.capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  InvalidateIf(process, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, [&](const Capture& capture) {
    if (capture.thread == thread.serial) return capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
           thread.capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
  });
}

bool WouldJoinCapture(const Process& process, const Stream& stream) {
  return std::ranges::any_of(
      process.captures, [&](const auto& capture) { return BlocksLegacyStream(*capture, stream); });
}

void RequireNoImplicitCapture(const Process& process, const Stream& stream) {
  InvalidateIf(process, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
               [&](const Capture& capture) { return BlocksLegacyStream(capture, stream); });
}

void RequireNotCapturing(const Process& process, const Stream& stream) {
  RequireNoImplicitCapture(process, stream);
  InvalidateIf(process, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
               [&](const Capture& capture) { return &capture == stream.capture.get(); });
}

void EndCapture(Process& process, Capture& capture) {
  for (const auto& stream : capture.streams) stream->capture = nullptr;
  capture.streams.clear();
  std::erase_if(process.captures, [&](const auto& other) { return other.get() == &capture; });
}

}  // namespace aliquot::sim
