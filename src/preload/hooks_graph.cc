// Graphs. Instantiating one can take memory for its kernels; its allocation nodes take theirs when
// it is uploaded or launched.
#include "preload/capture.h"
#include "preload/context_memory.h"
#include "preload/hook_table.h"
#include "preload/launch.h"

namespace aliquot::preload {
namespace {

constexpr int kDeepestChildGraph = 16;
constexpr unsigned kInstantiateError = 1;  // CUDA_GRAPH_INSTANTIATE_ERROR

// The driver overlaps the allocations of a graph as it sees fit, so only a lower bound is certain:
// the largest of them, or all that cannot have been freed by the end.
class Allocations {
 public:
  void AddGraph(CUgraph graph, CUdevice device, int depth = 0) {
    size_t count = 0;
    if (depth > kDeepestChildGraph ||
        Cuda().cuGraphGetNodes(graph, nullptr, &count) != CUDA_SUCCESS || count == 0) {
      return;
    }
    // NOLINTNEXTLINE(bugprone-sizeof-expression): an array of handles.
    auto* nodes = static_cast<CUgraphNode*>(calloc(count, sizeof(CUgraphNode)));
    if (nodes != nullptr && Cuda().cuGraphGetNodes(graph, nodes, &count) == CUDA_SUCCESS) {
      for (CUgraphNode node : std::span(nodes, count)) AddNode(node, device, depth);
    }
    free(static_cast<void*>(nodes));
  }

  bool any() const { return largest_ > 0; }
  uint64_t Least() const {
    return std::max(largest_, Excess(sum_, CappedProduct(frees_, largest_)));
  }

 private:
  void AddNode(CUgraphNode node, CUdevice device, int depth) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_KERNEL;
    Cuda().cuGraphNodeGetType(node, &type);
    CUgraph child = nullptr;
    CUDA_MEM_ALLOC_NODE_PARAMS allocation{};
    if (type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
      ++frees_;
    } else if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
               Cuda().cuGraphChildGraphNodeGetGraph(node, &child) == CUDA_SUCCESS) {
      AddGraph(child, device, depth + 1);
    } else if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC &&
               Cuda().cuGraphMemAllocNodeGetParams(node, &allocation) == CUDA_SUCCESS) {
      const CUmemLocation& location = allocation.poolProps.location;
      const bool here = location.type == CU_MEM_LOCATION_TYPE_DEVICE && location.id == device;
      const uint64_t bytes = here ? std::min<uint64_t>(allocation.bytesize, kMaxSize) : 1;
      sum_ = std::min(sum_ + bytes, kMaxSize);
      largest_ = std::max(largest_, bytes);
    }
  }

  uint64_t sum_ = 0;
  uint64_t largest_ = 0;
  uint64_t frees_ = 0;
};

uint64_t LeastMemoryOf(Process& process, CUgraphExec graph) {
  if (!process.has_allocating_graphs.load(std::memory_order_relaxed)) return 0;
  const Lock lock(process.graphs_mutex);
  const uint64_t* least = process.allocating_graphs.Find(KeyOf(graph));
  return least != nullptr ? *least : 0;
}

// Uploading takes the memory without running anything, so unlike a launch it can be undone. The
// nodes may allocate on any card.
CUresult TakeGraphMemory(Process& process, Card& card, uint64_t least, CUgraphExec graph,
                         CUstream stream) {
  const RelaxedCapture relaxed;
  process.ForEachCardInUse([](Card& any) { any.budget.AddGraphMemory(any.device); });
  const uint64_t reserved = Excess(least, card.budget.AddGraphMemory(card.device));
  if (!card.budget.Reserve(reserved, Budget::Asker::kPool)) {
    return card.budget.Refuse("graph memory", least);
  }
  // The search for room trims graph memory, this graph's too, which its launch would then take
  // unchecked. So an upload that was trimmed is made again, and the second must fit as it is.
  for (bool first = true;; first = false) {
    CUresult result = Cuda().cuGraphUpload(graph, stream);
    bool trimmed = false;
    process.ForEachCardInUse([&](Card& any) {
      const std::optional<uint64_t> uploaded = GraphMemory(any.device);
      if (any.budget.CommitPools(first && &any == &card ? reserved : 0)) {
        if (GraphMemory(any.device).value_or(kMaxSize) >= uploaded.value_or(0)) return;
        trimmed = true;
        if (first) return;
      }
      Cuda().cuDeviceGraphMemTrim(any.device);
      any.budget.RecountPools();
      result = any.budget.Refuse("graph memory", least);
    });
    if (result != CUDA_SUCCESS || !trimmed) return result;
  }
}

template <typename Call>
CUresult Instantiate(CUgraphExec* executable, CUgraph graph, Call instantiate) {
  Process* process = Process::Limited();
  Card* card = process != nullptr && executable != nullptr ? process->CurrentCard() : nullptr;
  if (card == nullptr) return instantiate();
  process->tenancy.WaitOutPause();
  size_t stack = 0;
  {
    const RelaxedCapture relaxed;
    Cuda().cuCtxGetLimit(&stack, CU_LIMIT_STACK_SIZE);
  }
  Growth growth(card->budget);
  if (const CUresult result = instantiate()) return result;

  const RelaxedCapture relaxed;
  Allocations allocations;
  allocations.AddGraph(graph, card->device);
  if (allocations.any()) {
    // It may have been uploaded already.
    card->budget.AddGraphMemory(card->device);
    const Lock lock(process->graphs_mutex);
    process->allocating_graphs.Put(KeyOf(*executable), allocations.Least());
    process->has_allocating_graphs = true;
  }
  if (growth.MayKeepPromises().Fits(MemoryKind::kContexts, 0) &&
      (!allocations.any() || card->budget.IsWithinLimit())) {
    return CUDA_SUCCESS;
  }
  cuGraphExecDestroy(std::exchange(*executable, nullptr));
  // Stacks that grew for the graph's kernels do not shrink with it.
  if (StackGrowth(card->device, stack) < 0) Cuda().cuCtxSetLimit(CU_LIMIT_STACK_SIZE, stack);
  card->code.Forget();
  card->budget.Reconcile();
  return card->budget.Refuse("a graph", growth.bytes());
}

CUresult InstantiateWith(cuda::signature::cuGraphInstantiateWithParams* instantiate,
                         CUgraphExec* executable, CUgraph graph,
                         CUDA_GRAPH_INSTANTIATE_PARAMS* parameters) {
  CUresult of_driver = CUDA_SUCCESS;
  const CUresult result = Instantiate(
      executable, graph, [&] { return of_driver = instantiate(executable, graph, parameters); });
  // The driver has written there that it succeeded.
  if (result != of_driver) parameters->result_out = kInstantiateError;
  return result;
}

CUresult Upload(cuda::signature::cuGraphUpload* upload, CUgraphExec graph, CUstream stream,
                CUstream meant) {
  Process* process = Process::Limited();
  const uint64_t least = process != nullptr ? LeastMemoryOf(*process, graph) : 0;
  const Watch* watch = least > 0 && !IsCapturing(meant) ? process->WatchFor(meant) : nullptr;
  if (watch == nullptr) return upload(graph, stream);
  process->tenancy.WaitOutPause();
  return TakeGraphMemory(*process, *watch->card, least, graph, meant);
}

CUresult Launch(cuda::signature::cuGraphLaunch* launch, CUgraphExec graph, CUstream stream,
                CUstream meant) {
  const auto bare = [&] { return launch(graph, stream); };
  const auto checked = [&](Process& process, const Watch& watch, bool captured) {
    if (captured) return bare();
    if (graph != nullptr && !watch.card->code.IsPaidFor(KeyOf(graph))) [[unlikely]] {
      watch.card->pacer.BeforeNewWork();
      watch.card->code.MarkPaid(KeyOf(graph));
    }
    const uint64_t least = LeastMemoryOf(process, graph);
    if (least == 0) return bare();
    // Any other error is the launch's to report.
    if (TakeGraphMemory(process, *watch.card, least, graph, meant) == CUDA_ERROR_OUT_OF_MEMORY) {
      return CUDA_ERROR_OUT_OF_MEMORY;
    }
    const CUresult result = bare();
    watch.card->budget.AddGraphMemory(watch.card->device);
    return result;
  };
  return Paced(meant, checked, bare);
}

}  // namespace

CUresult cuGraphInstantiate(CUgraphExec* executable, CUgraph graph, CUgraphNode* failed, char* log,
                            size_t log_size) {
  return Instantiate(executable, graph, [&] {
    return Cuda().cuGraphInstantiate(executable, graph, failed, log, log_size);
  });
}

CUresult cuGraphInstantiate_v2(CUgraphExec* executable, CUgraph graph, CUgraphNode* failed,
                               char* log, size_t log_size) {
  return Instantiate(executable, graph, [&] {
    return Cuda().cuGraphInstantiate_v2(executable, graph, failed, log, log_size);
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                     unsigned long long flags) {
  return Instantiate(executable, graph,
                     [&] { return Cuda().cuGraphInstantiateWithFlags(executable, graph, flags); });
}

CUresult cuGraphInstantiateWithParams(CUgraphExec* executable, CUgraph graph,
                                      CUDA_GRAPH_INSTANTIATE_PARAMS* parameters) {
  return InstantiateWith(Cuda().cuGraphInstantiateWithParams, executable, graph, parameters);
}

CUresult cuGraphInstantiateWithParams_ptsz(CUgraphExec* executable, CUgraph graph,
                                           CUDA_GRAPH_INSTANTIATE_PARAMS* parameters) {
  return InstantiateWith(Cuda().cuGraphInstantiateWithParams_ptsz, executable, graph, parameters);
}

CUresult cuGraphUpload(CUgraphExec graph, CUstream stream) {
  return Upload(Cuda().cuGraphUpload, graph, stream, OrLegacy(stream));
}

CUresult cuGraphUpload_ptsz(CUgraphExec graph, CUstream stream) {
  return Upload(Cuda().cuGraphUpload_ptsz, graph, stream, OrPerThread(stream));
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
  return Launch(Cuda().cuGraphLaunch, graph, stream, OrLegacy(stream));
}

CUresult cuGraphLaunch_ptsz(CUgraphExec graph, CUstream stream) {
  return Launch(Cuda().cuGraphLaunch_ptsz, graph, stream, OrPerThread(stream));
}

CUresult cuGraphExecDestroy(CUgraphExec graph) {
  if (Process* process = Process::IfOpen()) {
    process->ForEachCardInUse([&](Card& card) { card.code.Forget(KeyOf(graph)); });
    const Lock lock(process->graphs_mutex);
    process->allocating_graphs.Erase(KeyOf(graph));
  }
  return Cuda().cuGraphExecDestroy(graph);
}

CUresult cuDeviceGraphMemTrim(CUdevice device) {
  return Settled(Cuda().cuDeviceGraphMemTrim(device));
}

}  // namespace aliquot::preload
