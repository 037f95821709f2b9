// Each rule of docs/plan.md, on a case small enough to work out by hand.
#include <gtest/gtest.h>

#include "placement/cluster.h"
#include "placement/quantity.h"

namespace aliquot::placement {
namespace {

// `limits` is like "gpu=1,gpumem=4Gi".
Container Asking(std::string_view limits, Role role = Role::kRegular) {
  Container container{"main", role, {}, {}};
  for (const std::string& item : CommaList(limits)) {
    const std::vector<std::string_view> sides = Split(item, '=');
    container.limits["nvidia.com/" + std::string(sides[0])] = sides[1];
  }
  return container;
}

Pod PodOf(std::vector<Container> containers, StringMap annotations = {}) {
  Pod pod;
  pod.name_space = "team";
  pod.containers = std::move(containers);
  pod.annotations = std::move(annotations);
  return pod;
}

// "cards memory cores" on a card of 24000 MiB, or the refusal.
std::string Read(const Pod& pod, const Config& config = {}) {
  try {
    const Ask ask = ReadRequest(pod, config).containers[0];
    Card card;
    card.capacity.memory = 24000;
    if (ask.cards == 0) return "none";
    return std::to_string(ask.cards) + " " + std::to_string(ask.On(card).memory) + " " +
           std::to_string(ask.cores);
  } catch (const Refusal& refusal) {
    return refusal.what();
  }
}

std::string Read(std::string_view limits, const Config& config = {}) {
  return Read(PodOf({Asking(limits)}), config);
}

TEST(Quantity, IsExactAndSaturates) {
  constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
  const std::pair<const char*, int64_t> cases[] = {{"5k", 5000},
                                                   {"+1.5Ki", 1536},
                                                   {"2e3", 2000},
                                                   {"1E", 1'000'000'000'000'000'000},
                                                   {"3000m", 3},
                                                   {".5", 1},
                                                   {"1e-999", 1},
                                                   {"0e999", 0},
                                                   {"-2", -2},
                                                   {"8Ei", kLargest},
                                                   {"1e999", kLargest},
                                                   {"18446744073709551616", kLargest},
                                                   {"9007199254740993", 9007199254740993}};
  for (const auto& [text, value] : cases) {
    EXPECT_EQ(ParseQuantity(text).value_or(Quantity{-7}).value, value) << text;
  }
  for (const char* text :
       {"", "Gi", ".", "4GiB", "4K", "4 Gi", "4 ", "1e", "0x10", "--1", "1.2.3"}) {
    EXPECT_FALSE(ParseQuantity(text)) << text;
  }
}

TEST(Request, TakesItsDefaultsAndUnits) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "none"},
      {"gpu=0,gpumem=100", "none"},
      {"priority=0", "none"},
      {"gpu=1", "1 24000 100"},
      {"gpumem=4096", "1 4096 0"},
      {"gpu=2,gpumem=5k,gpucores=30", "2 5000 30"},
      {"gpumem=16Gi", "1 16384 0"},
      {"gpumem=4096Mi", "1 4096 0"},
      {"gpumem=1Ki", "1 1 0"},
      {"gpumem=8Ei", "1 68719476736 0"},
      {"gpumem-percentage=33", "1 7920 0"},
      {"gpumem-percentage=100", "1 24000 100"},
      {"gpumem=10,gpumem-percentage=50", "1 10 0"},
      {"gpumem=0,gpumem-percentage=50", "1 12000 0"},
      {"gpucores=250", "1 24000 100"},
      {"gpu=1,gpucores=0", "1 24000 0"}};
  for (const auto& [limits, expected] : cases) EXPECT_EQ(Read(limits), expected) << limits;

  Config config;
  config.vendor.default_count = 2;
  config.vendor.default_memory = 700;
  config.vendor.default_cores = 15;
  config.vendor.memory_factor = 1024;
  EXPECT_EQ(Read("gpucores=5", config), "2 700 5");
  EXPECT_EQ(Read("gpumem=3", config), "2 3072 15");
  EXPECT_EQ(Read("gpumem=3Gi", config), "2 3072 15");
}

TEST(Request, RefusalsStartWithTheField) {
  for (const std::string limit : {"gpu=-1", "gpu=500m", "gpumem=-1Gi", "gpumem=1.5", "gpumem=16G",
                                  "gpumem-percentage=101", "gpucores=-5", "priority=x"}) {
    const std::string field = "nvidia.com/" + limit.substr(0, limit.find('='));
    EXPECT_TRUE(Read(limit).starts_with(field + " in container main: ")) << Read(limit);
  }
  Pod pod = PodOf({Asking("gpu=1"), Asking("")});
  pod.containers[1].privileged = true;
  EXPECT_TRUE(Read(pod).starts_with("securityContext.privileged"));
  pod.containers[0].requests["nvidia.com/gpu"] = "2";
  EXPECT_NE(Read(pod).find("differs"), std::string::npos);
  for (const char* weights : {"slot=1", "slot=0,core=0,memory=0", "slot=1,slot=1,core=1,memory=1",
                              "slot=-1,core=1,memory=1", "slot=1,core=1,memory=x"}) {
    EXPECT_TRUE(Read(PodOf({Asking("gpu=1")}, {{"hami.io/device-scoring-weights", weights}}))
                    .starts_with("hami.io/device-scoring-weights"))
        << weights;
  }
}

TEST(Quota, ScopesSelectPods) {
  const auto selects = [](const Requirement& scope, const PodTraits& pod) {
    return Quota{"", "", {}, {scope}}.Selects(pod);
  };
  const PodTraits marked{true, false, true, "high"};
  for (const char* scope :
       {"Terminating", "NotBestEffort", "CrossNamespacePodAffinity", "PriorityClass"}) {
    const Requirement exists{scope, Requirement::Operator::kExists, {}};
    EXPECT_TRUE(selects(exists, marked) && !selects(exists, {})) << scope;
  }
  for (const char* scope : {"NotTerminating", "BestEffort", "PriorityClass"}) {
    const Requirement other{scope, Requirement::Operator::kNotIn, {"high"}};
    EXPECT_TRUE(!selects(other, marked) && selects(other, {})) << scope;
  }
}

class OneNode : public testing::Test {
 protected:
  OneNode() { Install(4); }

  // Cards "0", "1" and so on, of 1000 MiB, two to a NUMA node.
  void Install(int count) {
    inventory_.cards.clear();
    for (int index = 0; index < count; ++index) {
      inventory_.cards.push_back({.capacity = {10, 1000, 100},
                                  .index = index,
                                  .numa = index / 2,
                                  .vendor = "NVIDIA",
                                  .uuid = std::to_string(index),
                                  .type = index == 0 ? "NVIDIA A100" : "NVIDIA-Tesla T4"});
    }
  }

  void Link(int from, int to, int64_t score) {
    inventory_.links[std::to_string(from)][std::to_string(to)] = score;
    inventory_.links[std::to_string(to)][std::to_string(from)] = score;
  }

  // The cards of all containers, or the reason.
  std::string Place(Pod pod) {
    pod.uid = std::to_string(++pods_);
    cluster_.SetNode("n", inventory_);
    const Verdict verdict = cluster_.Commit(ReadRequest(pod, {}), "n");
    if (!verdict.fits()) return ToString(verdict);
    std::string cards;
    for (const ContainerSlices& container : cluster_.FindBooking(pod.uid)->containers) {
      for (const Slice& slice : container.slices)
        cards += cards.empty() ? slice.uuid : " " + slice.uuid;
    }
    return cards;
  }

  std::string Place(std::string_view limits, const char* policy = "", StringMap annotations = {}) {
    annotations["hami.io/gpu-scheduler-policy"] = policy;
    return Place(PodOf({Asking(limits)}, std::move(annotations)));
  }

  Inventory inventory_;
  Cluster cluster_;
  int pods_ = 0;
};

TEST_F(OneNode, PoliciesOrderTheCards) {
  EXPECT_EQ(Place("gpumem=500"), "3");
  EXPECT_EQ(Place("gpumem=10,gpucores=20", "unknown"), "2");
  EXPECT_EQ(Place("gpumem=10", "binpack"), "3");
  EXPECT_EQ(
      Place("gpumem=10", "binpack", {{"hami.io/device-scoring-weights", "slot=0,core=1,memory=0"}}),
      "2");
  EXPECT_EQ(Place("gpumem=10", "numa,spread"), "2");
  EXPECT_EQ(Place("gpumem=10", "mutex,binpack"), "1");
  EXPECT_EQ(Place("gpu=2,gpumem=10", "mutex"),
            "1/4 AllocatedCardsInsufficientRequest, 3/4 ExclusiveDeviceAllocateConflict");
  EXPECT_EQ(Place("gpu=5"), "NodeInsufficientDevice");
}

TEST_F(OneNode, NumaBindKeepsAContainerOnOneSide) {
  const StringMap bind = {{"nvidia.com/numa-bind", "T"}};
  EXPECT_EQ(Place("gpu=3,gpumem=10", "", bind),
            "2/4 AllocatedCardsInsufficientRequest, 2/4 NumaNotFit");
  EXPECT_EQ(Place("gpu=2,gpumem=10", "binpack", bind), "0 1");
  EXPECT_EQ(Place("gpu=2,gpumem=10", "spread", bind), "2 3");
}

TEST_F(OneNode, AllowAndDenyListsBothApply) {
  EXPECT_EQ(Place("gpumem=1", "",
                  {{"nvidia.com/use-gputype", " a100, "}, {"nvidia.com/nouse-gputype", " "}}),
            "0");
  EXPECT_EQ(Place("gpumem=1", "",
                  {{"nvidia.com/use-gpuuuid", "1, 2"}, {"nvidia.com/nouse-gpuuuid", "2"}}),
            "1");
  EXPECT_EQ(Place("gpumem=1", "",
                  {{"nvidia.com/nouse-gputype", "t4"}, {"nvidia.com/nouse-gpuuuid", "0"}}),
            "1/4 CardUuidMismatch, 3/4 CardTypeMismatch");
  inventory_.cards[0].mode = Mode::kMig;
  EXPECT_EQ(Place("gpumem=1", "", {{"nvidia.com/vgpu-mode", "mig"}}),
            "1/4 CardMigTopologyInfeasible, 3/4 CardTypeMismatch");
}

TEST_F(OneNode, LinksPickTheBestSetAndSpareIt) {
  Link(0, 2, 600);
  Link(2, 3, 50);
  EXPECT_EQ(Place("gpu=2,gpumem=10", "topology-aware"), "0 2");
  EXPECT_EQ(Place("gpumem=10", "topology-aware"), "1");
}

TEST_F(OneNode, AnIslandIsFoundAmongTooManySetsToCompare) {
  Install(64);
  for (int from = 5; from < 64; from += 8) {
    for (int to = 5; to < from; to += 8) Link(from, to, 200);
  }
  EXPECT_EQ(Place("gpu=8", "topology-aware"), "5 13 21 29 37 45 53 61");
}

TEST_F(OneNode, SidecarsAddUpAndInitCountsAtItsPeak) {
  Install(1);
  const Container sidecar = Asking("gpumem=300", Role::kSidecar);
  const Container init = Asking("gpumem=800", Role::kInit);
  EXPECT_EQ(Place(PodOf({sidecar, Asking("gpumem=800")})), "1/1 CardInsufficientMemory");
  EXPECT_EQ(Place(PodOf({sidecar, init, Asking("")})), "1/1 CardInsufficientMemory");
  ASSERT_EQ(Place(PodOf({init, sidecar, Asking("gpumem=100")})), "0 0 0");
  EXPECT_TRUE((cluster_.FindNode("n")->rooms()[0].booked == Load{2, 800, 0}));
  Booking booking = *cluster_.FindBooking("3");
  booking.init_done = true;
  cluster_.Book(booking);
  EXPECT_TRUE((cluster_.FindNode("n")->rooms()[0].booked == Load{2, 400, 0}));
}

TEST_F(OneNode, EveryQuotaCountsEveryCard) {
  cluster_.SetQuota({"team", "wide", {.memory = 900}, {}});
  cluster_.SetQuota({"team", "shut", {.memory = 0}, {}});
  EXPECT_EQ(Place("gpumem=1"), "4/4 ResourceQuotaNotFit");
  cluster_.RemoveQuota("team", "shut");
  EXPECT_EQ(Place("gpu=2,gpumem=400"), "2 3");
  EXPECT_EQ(Place("gpumem-percentage=11"), "4/4 ResourceQuotaNotFit");
  EXPECT_EQ(Place("gpumem-percentage=10"), "1");
}

TEST_F(OneNode, BookingsOutlastTheNode) {
  EXPECT_EQ(Place("gpu=4"), "0 1 2 3");
  cluster_.RemoveNode("n");
  EXPECT_EQ(ToString(cluster_.Commit(ReadRequest(PodOf({Asking("gpu=1")}), {}), "n")),
            "node unregistered");
  EXPECT_EQ(Place("gpumem=1"), "4/4 CardInsufficientMemory");
  cluster_.Release("1");
  EXPECT_EQ(Place("gpumem=1"), "3");
}

}  // namespace
}  // namespace aliquot::placement
