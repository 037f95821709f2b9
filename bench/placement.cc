// The cost of placing one pod in a large cluster (docs/plan.md). Every node is offered each time.
#include <benchmark/benchmark.h>
#include <malloc.h>

#include <chrono>
#include <random>

#include "placement/cluster.h"

namespace aliquot::placement {
namespace {

constexpr int kCardsPerNode = 8;
constexpr int kPodsPerNode = 20;
constexpr int kNamespaces = 50;
constexpr int kRequests = 2000;

enum class Mix { kOneCard, kDemanding };

size_t HeapBytes() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

class Rig {
 public:
  explicit Rig(int64_t nodes) {
    for (int64_t node = 0; node < nodes; ++node) AddNode();
    for (int team = 0; team < kNamespaces; ++team) {
      cluster.SetQuota({"team-" + std::to_string(team), "gpu", {nodes * 20'000, nodes * 50}, {}});
    }
    for (int64_t booked = 0; booked < nodes * kPodsPerNode;) {
      if (cluster.Commit(NextRequest(Mix::kOneCard), AnyNode()).fits()) ++booked;
    }
  }

  // A demanding pod has an init container, a sidecar, and four linked cards on one NUMA node.
  Request NextRequest(Mix mix) {
    const auto container = [&](Role role, const char* cards) {
      return Container{"main",
                       role,
                       {{"nvidia.com/gpu", cards},
                        {"nvidia.com/gpumem", std::to_string(2 + random_() % 39) + "Gi"},
                        {"nvidia.com/gpucores", std::to_string(5 + random_() % 40)}},
                       {}};
    };
    Pod pod;
    pod.uid = "0b5e7c1a-4f0e-4d8b-9a57-" + std::to_string(100'000'000'000 + pods_++);
    pod.name_space = "team-" + std::to_string(random_() % kNamespaces);
    pod.containers = {container(Role::kRegular, "1")};
    if (mix == Mix::kDemanding) {
      pod.containers = {container(Role::kInit, "1"), container(Role::kSidecar, "1"),
                        container(Role::kRegular, "4")};
      pod.annotations = {{"nvidia.com/use-gputype", "A100,H100"},
                         {"nvidia.com/numa-bind", "true"},
                         {"hami.io/gpu-scheduler-policy", "topology-aware"}};
    }
    return ReadRequest(pod, {});
  }

  const std::string& AnyNode() { return names[random_() % names.size()]; }

  Cluster cluster;
  std::vector<std::string> names;

 private:
  void AddNode() {
    Inventory inventory;
    for (int index = 0; index < kCardsPerNode; ++index) {
      const size_t serial =
          100'000'000'000 + names.size() * kCardsPerNode + static_cast<size_t>(index);
      inventory.cards.push_back({.capacity = {10, 81'920, 100},
                                 .index = index,
                                 .numa = index / 4,
                                 .vendor = "NVIDIA",
                                 .uuid = "GPU-5d3f0a92-77c1-4be0-8e11-" + std::to_string(serial),
                                 .type = "NVIDIA H100 80GB HBM3"});
    }
    for (const Card& from : inventory.cards) {
      for (const Card& to : inventory.cards)
        inventory.links[from.uuid][to.uuid] = from.numa == to.numa ? 1820 : 10;
    }
    names.push_back("gpu-pool-a-" + std::to_string(names.size()) + ".cluster.internal");
    cluster.SetNode(names.back(), std::move(inventory));
  }

  std::mt19937 random_{1};
  int64_t pods_ = 0;
};

template <typename Work>
double Seconds(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void FilterAndPrioritize(benchmark::State& state, Mix mix) {
  const size_t heap_before = HeapBytes();
  Rig rig(state.range(0));
  state.counters["heap_MB"] = static_cast<double>(HeapBytes() - heap_before) / 1e6;
  std::vector<double> times;
  size_t fitted = 0;
  while (state.KeepRunning()) {
    const Request request = rig.NextRequest(mix);
    std::vector<Verdict> verdicts;
    double seconds = Seconds([&] { verdicts = rig.cluster.Filter(request, rig.names); });
    // kube-scheduler sends back the names that passed.
    std::vector<std::string> passed;
    for (size_t node = 0; node < verdicts.size(); ++node) {
      if (verdicts[node].fits()) passed.push_back(rig.names[node]);
    }
    seconds += Seconds([&] { benchmark::DoNotOptimize(rig.cluster.Prioritize(request, passed)); });
    state.SetIterationTime(seconds);
    times.push_back(seconds);
    fitted += passed.size();
  }
  std::sort(times.begin(), times.end());
  for (const size_t rank : {50U, 99U}) {
    state.counters["p" + std::to_string(rank) + "_ms"] =
        1e3 * times[(times.size() * rank + 99) / 100 - 1];
  }
  state.counters["nodes_fit"] = static_cast<double>(fitted) / static_cast<double>(times.size());
}

void CommitAndRelease(benchmark::State& state) {
  Rig rig(state.range(0));
  const Request request = rig.NextRequest(Mix::kOneCard);
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(rig.cluster.Commit(request, rig.AnyNode()));
    rig.cluster.Release(request.uid);
  }
}

void Sizes(benchmark::internal::Benchmark* each) {
  each->Arg(1'000)->Arg(10'000)->Iterations(kRequests)->Unit(benchmark::kMicrosecond);
}

BENCHMARK_CAPTURE(FilterAndPrioritize, one_card, Mix::kOneCard)->Apply(Sizes)->UseManualTime();
BENCHMARK_CAPTURE(FilterAndPrioritize, demanding, Mix::kDemanding)->Apply(Sizes)->UseManualTime();
BENCHMARK(CommitAndRelease)->Apply(Sizes);

}  // namespace
}  // namespace aliquot::placement

BENCHMARK_MAIN();
