// The annotations of nodes and pods. Those of other vendors are read as parts of manifests.
#include "fuzz/check.h"
#include "kube/agent_state.h"
#include "kube/annotations.h"
#include "kube/value.h"
#include "placement/quantity.h"

namespace aliquot::fuzz {
namespace {

// What is decoded survives being encoded and decoded again.
template <typename Decode, typename Encode>
auto RoundTrip(std::string_view input, const Decode& decode, const Encode& encode) {
  auto decoded = Unless<kube::BadInput>([&] { return decode(input); });
  REQUIRE(!decoded || decode(encode(*decoded)) == *decoded);
  return decoded;
}

bool IsAmount(int64_t amount) { return amount >= 0 && amount <= placement::kMaxAmount; }

bool CheckNodeAnnotations(std::string_view input) {
  const auto decode = [](std::string_view text) { return kube::DecodeCards(text, "NVIDIA"); };
  const auto cards = Unless<kube::BadInput>([&] { return decode(input); });
  if (cards) {
    for (const placement::Card& card : *cards) {
      REQUIRE(IsAmount(card.capacity.memory) && IsAmount(card.capacity.cores));
    }
    // The older form may hold bytes that JSON cannot.
    const auto is_ascii = [](unsigned char byte) { return byte < 0x80; };
    if (std::ranges::all_of(input, is_ascii)) REQUIRE(decode(kube::EncodeCards(*cards)) == *cards);
  }
  const auto links = RoundTrip(input, kube::DecodeLinks, kube::EncodeLinks);
  const auto state = RoundTrip(input, kube::DecodeAgentState, kube::EncodeAgentState);
  const auto answers = RoundTrip(input, kube::DecodeResizeAnswers, kube::EncodeResizeAnswers);
  return cards || links || state || answers;
}

placement::Pod PodOfThree() {
  placement::Pod pod;
  const placement::StringMap card = {{"nvidia.com/gpu", "1"}};
  pod.containers = {{"a", placement::Role::kInit, card, {}},
                    {"b", placement::Role::kRegular, {}, {}},
                    {"c", placement::Role::kRegular, card, {}}};
  return pod;
}

std::vector<placement::Slice> SlicesOf(const std::vector<placement::ContainerSlices>& containers) {
  std::vector<placement::Slice> slices;
  for (const auto& each : containers)
    slices.insert(slices.end(), each.slices.begin(), each.slices.end());
  return slices;
}

bool CheckPodAnnotations(std::string_view input) {
  static const placement::Pod pod = PodOfThree();
  const auto decode = [](std::string_view text) { return kube::DecodeSlices(text, pod, {}); };
  const auto booked = Unless<kube::BadInput>([&] { return decode(input); });
  if (booked) {
    REQUIRE(booked->size() == pod.containers.size());
    for (const auto& slice : SlicesOf(*booked))
      REQUIRE(IsAmount(slice.memory) && IsAmount(slice.cores));
    REQUIRE(SlicesOf(decode(kube::EncodeSlices(*booked))) == SlicesOf(*booked));
  }

  const auto with_instances = [&](std::string_view text) {
    auto containers = decode("a,NVIDIA,1,1:;;b,NVIDIA,1,1:;");
    kube::DecodeInstances(text, containers);
    return containers;
  };
  const auto placed = Unless<kube::BadInput>([&] { return with_instances(input); });
  REQUIRE(!placed || SlicesOf(with_instances(kube::EncodeInstances(*placed))) == SlicesOf(*placed));

  const auto reserve = [](std::string_view text) { return kube::DecodeReservation(text, pod, {}); };
  const auto room = Unless<kube::BadInput>([&] { return reserve(input); });
  REQUIRE(!room || SlicesOf(reserve(EncodeReservation(*room, "id")).containers) ==
                       SlicesOf(room->containers));

  const auto request = RoundTrip(input, kube::DecodeResizeRequest, kube::EncodeResizeRequest);
  REQUIRE(!request ||
          (request->memory_mib.value_or(1) >= 1 && request->compute.value_or(0) <= 100));
  // Any request can be refused under its id, or the scheduler would refuse it for ever.
  const kube::ResizeStatus refusal{kube::ResizeIdOf(input), kube::ResizeStatus::State::kRefused,
                                   "no"};
  REQUIRE(kube::DecodeResizeStatus(EncodeResizeStatus(refusal)) == refusal);
  const auto status = RoundTrip(input, kube::DecodeResizeStatus, kube::EncodeResizeStatus);
  return booked || placed || room || request || status;
}

}  // namespace

// NOLINTBEGIN(bugprone-suspicious-missing-comma)
std::vector<Parser> AnnotationParsers() {
  const kube::AmountsByCard amounts = {{"a", {4096, 30}}};
  const kube::Reservation room{"node", kube::DecodeSlices("a,NVIDIA,1024,30:", PodOfThree(), {})};
  return {
      {"node-annotations",
       CheckNodeAnnotations,
       {"a,10,24576,100,NVIDIA A10,0,true,0,hami-core:b,10,24576,100,T4,-1,false:",
        R"([{"id":"a","index":1,"count":10,"devmem":40960,"devcore":100,"type":"A100","numa":1,)"
        R"("mode":"mig","health":true,"migProfiles":[{"name":"1g.5gb","memoryMB":4864,"core":14,)"
        R"("sliceCount":1,"placements":[{"start":0,"size":1}]}]}])",
        kube::EncodeLinks({{"a", {{"b", 100}}}}),
        kube::EncodeAgentState(
            {kube::AgentState::Phase::kDraining, "n/p", "why", {{"a", 1}}, {{"a", 2}}}),
        kube::EncodeResizeAnswers({{"uid", {"id", false, "why"}}})}},
      {"pod-annotations",
       CheckPodAnnotations,
       {"a,NVIDIA,4096,30:b[1g-0],NVIDIA,1,0:;,,0,0:;c,NVIDIA,1,1:;",
        R"([{"containerIndex":0,"deviceIndex":0,"gpuUUID":"a","profile":"1g.5gb",)"
        R"("placement":{"start":6,"size":1}}])",
        EncodeReservation(room, "id"), kube::EncodeResizeRequest({"t", "main", 4096, 30}),
        kube::EncodeResizeStatus(
            {"id", kube::ResizeStatus::State::kBooked, "", "main", amounts, amounts})}},
  };
}
// NOLINTEND(bugprone-suspicious-missing-comma)

}  // namespace aliquot::fuzz
