// The life of a stream, and the captures that the sampler must keep out of.
#include "preload/capture.h"
#include "preload/faults.h"
#include "preload/hook_table.h"
#include "preload/process.h"

namespace aliquot::preload {
namespace {

template <typename Begin>
CUresult BeginCapture(CUstream stream, Begin begin) {
  Process* process = Process::Limited();
  if (process == nullptr) return begin();
  const Watch* watch = process->WatchFor(stream);
  open_captures.fetch_add(1);
  process->ForEachCardInUse([](Card& card) { card.pacer.BeforeCapture(); });
  const CUresult result = begin();
  if (result == CUDA_SUCCESS) {
    process->captures.Add(stream, watch != nullptr ? watch->owner : nullptr);
  } else {
    open_captures.fetch_sub(1);
  }
  return result;
}

void CaptureEnded(Process& process, CUstream stream) {
  process.captures.RemoveOne(stream);
  if (!AnyCapture()) process.ForEachCardInUse([](Card& card) { card.pacer.AfterCaptures(); });
}

// A capture that was invalidated ends with an error, as does any after a fault. Other errors leave
// it open.
template <typename End>
CUresult EndCapture(CUstream stream, End end) {
  Process* process = IsCapturing(stream) ? Process::IfOpen() : nullptr;
  const CUresult result = end();
  if (process != nullptr && (IsFault(result) || !IsCapturing(stream)))
    CaptureEnded(*process, stream);
  return result;
}

// A stream takes half a MiB, which is too little to refuse but should not go uncounted.
CUresult Created(CUresult result) {
  Process* process = result == CUDA_SUCCESS ? Process::Limited() : nullptr;
  if (Card* card = process != nullptr ? process->CurrentCard() : nullptr)
    card->pacer.ReconcileSoon();
  return result;
}

CUresult DestroyStream(cuda::signature::cuStreamDestroy* destroy, CUstream stream) {
  Process* process = Process::IfOpen();
  if (process == nullptr) return destroy(stream);
  process->ForEachCardInUse([&](Card& card) { card.pacer.BeforeDestroy(stream); });
  const bool capturing = IsCapturing(stream);
  const CUresult result = destroy(stream);
  if (capturing && result == CUDA_SUCCESS) CaptureEnded(*process, stream);
  return result;
}

}  // namespace

CUresult cuStreamBeginCapture(CUstream stream) {
  return BeginCapture(OrLegacy(stream), [&] { return Cuda().cuStreamBeginCapture(stream); });
}

CUresult cuStreamBeginCapture_ptsz(CUstream stream) {
  return BeginCapture(OrPerThread(stream),
                      [&] { return Cuda().cuStreamBeginCapture_ptsz(stream); });
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
  return BeginCapture(OrLegacy(stream),
                      [&] { return Cuda().cuStreamBeginCapture_v2(stream, mode); });
}

CUresult cuStreamBeginCapture_v2_ptsz(CUstream stream, CUstreamCaptureMode mode) {
  return BeginCapture(OrPerThread(stream),
                      [&] { return Cuda().cuStreamBeginCapture_v2_ptsz(stream, mode); });
}

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode* after,
                                     const CUgraphEdgeData* edges, size_t count,
                                     CUstreamCaptureMode mode) {
  return BeginCapture(OrLegacy(stream), [&] {
    return Cuda().cuStreamBeginCaptureToGraph(stream, graph, after, edges, count, mode);
  });
}

CUresult cuStreamBeginCaptureToGraph_ptsz(CUstream stream, CUgraph graph, const CUgraphNode* after,
                                          const CUgraphEdgeData* edges, size_t count,
                                          CUstreamCaptureMode mode) {
  return BeginCapture(OrPerThread(stream), [&] {
    return Cuda().cuStreamBeginCaptureToGraph_ptsz(stream, graph, after, edges, count, mode);
  });
}

CUresult cuStreamBeginCaptureToCig(CUstream stream, CUstreamCigCaptureParams* parameters) {
  return BeginCapture(OrLegacy(stream),
                      [&] { return Cuda().cuStreamBeginCaptureToCig(stream, parameters); });
}

CUresult cuStreamBeginCaptureToCig_ptsz(CUstream stream, CUstreamCigCaptureParams* parameters) {
  return BeginCapture(OrPerThread(stream),
                      [&] { return Cuda().cuStreamBeginCaptureToCig_ptsz(stream, parameters); });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return EndCapture(OrLegacy(stream), [&] { return Cuda().cuStreamEndCapture(stream, graph); });
}

CUresult cuStreamEndCapture_ptsz(CUstream stream, CUgraph* graph) {
  return EndCapture(OrPerThread(stream),
                    [&] { return Cuda().cuStreamEndCapture_ptsz(stream, graph); });
}

CUresult cuStreamEndCaptureToCig(CUstream stream) {
  return EndCapture(OrLegacy(stream), [&] { return Cuda().cuStreamEndCaptureToCig(stream); });
}

CUresult cuStreamEndCaptureToCig_ptsz(CUstream stream) {
  return EndCapture(OrPerThread(stream),
                    [&] { return Cuda().cuStreamEndCaptureToCig_ptsz(stream); });
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return Created(Cuda().cuStreamCreate(stream, flags));
}

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int priority) {
  return Created(Cuda().cuStreamCreateWithPriority(stream, flags, priority));
}

CUresult cuStreamDestroy(CUstream stream) { return DestroyStream(Cuda().cuStreamDestroy, stream); }

CUresult cuStreamDestroy_v2(CUstream stream) {
  return DestroyStream(Cuda().cuStreamDestroy_v2, stream);
}

}  // namespace aliquot::preload
