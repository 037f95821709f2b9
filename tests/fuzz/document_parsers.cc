// YAML and JSON, and the manifests, settings and requests that are written in them.
#include <nlohmann/json.hpp>

#include "agent/settings/files.h"
#include "cli/error.h"
#include "cli/plan/planner.h"
#include "fuzz/check.h"
#include "kube/documents.h"
#include "kube/json.h"
#include "program/base64.h"
#include "scheduler/admission/guard.h"
#include "scheduler/admission/review.h"
#include "scheduler/protocol.h"

namespace aliquot::fuzz {
namespace {

using Json = nlohmann::json;  // Not the parser that we read with.
using kube::BadInput;

const admission::Options& EveryVendor() {
  static const admission::Options options = [] {
    admission::Options made;
    made.scheduler_name = "aliquot-scheduler";
    made.core_policy = Policy::kForce;
    made.runtime_class = "nvidia";
    made.vendors = {placement::CommaList("amd,ascend,awsneuron,biren,cambricon,enflame,hygon,"
                                         "iluvatar,kunlun,metax,mthreads,vastai"),
                    {},
                    made.placement.vendor};
    return made;
  }();
  return options;
}

// Also requires that it is within the limits.
std::string Outline(const kube::Value& value, size_t depth = 0) {
  REQUIRE(depth <= kube::kMaxDepth);
  std::string outline = std::to_string(static_cast<int>(value.kind)) + "'" + value.text + "'(";
  for (const kube::Member& member : value.members())
    outline += member.key + ":" + Outline(member.value, depth + 1);
  return outline + ")";
}

std::optional<std::string> OutlineOfFile(const std::string& bytes) {
  return Unless<BadInput>([&] {
    std::string outline;
    for (const kube::Value& document : kube::ParseDocuments(bytes)) outline += Outline(document);
    return outline;
  });
}

// A file reads the same as PowerShell would save it.
bool CheckDocuments(std::string_view input) {
  const auto outline = OutlineOfFile(std::string(input));
  const auto is_plain = [](char letter) {
    return letter == '\n' || letter == '\t' || (letter >= ' ' && letter <= '~');
  };
  if (std::ranges::all_of(input, is_plain)) {
    std::string wide = "\xFF\xFE";
    for (const char letter : input) {
      if (letter == '\n') wide += {'\r', '\0'};
      wide += {letter, '\0'};
    }
    REQUIRE(OutlineOfFile(wide) == outline);
  }
  Unless<BadInput>([&] { return Outline(kube::ParseApiJson(input)); });
  return outline.has_value();
}

// The plugin of another vendor is told of cards that can be read back as the same.
void CheckAssignment(const cli::plan::PlannedPod& planned, const placement::Booking& booking,
                     const vendors::Protocol& other, const std::vector<placement::Card>& cards) {
  placement::Pod pod = *planned.pod;
  const placement::Request request = other.ReadPod(pod, EveryVendor().placement).request;
  std::vector<std::string> names;
  std::ranges::transform(pod.containers, std::back_inserter(names), &placement::Container::name);
  const auto written = Unless<placement::Refusal>([&] {
    return other.Annotate({request, names, booking.containers, booking.node, cards, {}});
  });
  if (!written) return;
  pod.annotations = *written;
  pod.constraints.node_name = booking.node;
  const auto charges = ChargesOf(booking);
  REQUIRE(ChargesOf(other.ReadBooking(pod).value()) == charges);
}

void CheckPlan(const cli::plan::Plan& plan, const cli::plan::Manifests& manifests) {
  std::map<const placement::Card*, int64_t> booked;
  for (const cli::plan::PlannedPod& pod : plan.pods) {
    REQUIRE(!pod.node.empty() || !pod.reason.empty());
    for (const auto& [word, cluster] : plan.clusters) {
      const placement::Booking* booking = cluster.FindBooking(pod.Id());
      if (booking == nullptr || pod.kept || booking->swappable || ChargesOf(*booking).empty())
        continue;
      const auto& cards = manifests.stocks().at(word).nodes.at(booking->node).cards;
      for (const auto& [uuid, load] : ChargesOf(*booking)) {
        const auto card = std::ranges::find(cards, uuid, &placement::Card::uuid);
        REQUIRE(card != cards.end() && card->healthy);
        REQUIRE((booked[&*card] += load.memory) <= card->capacity.memory);
      }
      if (const auto* other = manifests.others().Find(word))
        CheckAssignment(pod, *booking, *other, cards);
    }
  }
}

bool CheckManifests(std::string_view input) {
  constexpr size_t kMostPods = 50;  // More only take longer.
  cli::plan::Manifests manifests(EveryVendor(), "default");
  const auto groups = Unless<cli::Error>([&] {
    manifests.Add(cli::plan::Source(Save("manifests", input)));
    return manifests.Pods();
  });
  if (!groups) return false;
  if (std::ranges::all_of(*groups,
                          [](const auto& group) { return group.names.size() <= kMostPods; })) {
    CheckPlan(MakePlan(manifests, EveryVendor().placement), manifests);
  }
  return true;
}

bool CheckSettings(std::string_view input) {
  namespace settings = agent::settings;
  const std::string path = Save("settings", input);
  bool accepted = false;
  for (const bool of_node : {false, true}) {
    settings::Settings read;
    try {
      of_node ? ReadNodeConfig(path, "a", read) : ReadDeviceConfig(path, read);
    } catch (const settings::Refusal& refusal) {
      REQUIRE(std::string_view(refusal.what()).starts_with(path + ":"));
      continue;
    }
    REQUIRE(read.split_count >= 1 && read.split_count <= settings::kMaxSplitCount);
    REQUIRE(read.memory_scaling >= 0.01 && read.memory_scaling <= 100);
    accepted = true;
  }
  Unless<BadInput>([&] {
    admission::Options options;
    const kube::Value document = kube::ParseSettings(std::string(input));
    ApplyDeviceConfig(kube::Field(document), options);
    REQUIRE(options.placement.vendor.memory_factor >= 1);
    return vendors::Catalog({"ascend", "hygon", "iluvatar"}, document, options.placement.vendor);
  });
  return accepted;
}

// The patch applies, and leaves a pod that is allowed and needs no other.
bool CheckAdmission(std::string_view input) {
  const auto answer = Unless<BadInput>([&] { return Review(input, EveryVendor()); });
  if (!answer) return false;
  const Json response = Json::parse(answer->body).at("response");
  REQUIRE(response.at("allowed") == answer->allowed);
  Json review = Json::parse(input, nullptr, /*allow_exceptions=*/false);
  if (!response.contains("patch") || review.is_discarded()) return answer->allowed;
  Json& pod = review["request"]["object"];
  if (!pod["metadata"].is_object()) return true;  // The API server always sends it.
  pod = pod.patch(Json::parse(FromBase64(response["patch"]).value_or("")));
  const Json second = Json::parse(Review(review.dump(), EveryVendor()).body).at("response");
  REQUIRE(second.at("allowed") == true);
  REQUIRE(!second.contains("patch"));
  return true;
}

bool CheckExtender(std::string_view input) {
  const auto order = Unless<BadInput>([&] { return scheduler::ReadBindOrder(input); });
  std::vector<std::string> storage;
  scheduler::Question question;
  try {
    question = scheduler::ReadQuestion(input, storage);
  } catch (const BadInput& error) {
    REQUIRE(Json::accept(scheduler::WriteError(error.what())));
    return order.has_value();
  }
  std::string refusal = "full";
  try {
    scheduler::ReadApplicant(kube::Field(question.pod), EveryVendor().placement,
                             EveryVendor().vendors);
    CheckConfinement(kube::Field(question.pod), EveryVendor());
  } catch (const BadInput& error) {
    refusal = error.what();
  } catch (const placement::Refusal& error) {
    refusal = error.what();
  }
  scheduler::Judgement judgement;
  std::vector<int> scores;
  for (const std::string& name : question.names) {
    name.size() % 2 == 0 ? judgement.Refuse(refusal) : judgement.Add({});
    scores.push_back(static_cast<int>(name.size() % 10));
  }
  // Go reads numbers of any size, and only their grammar counts here.
  const auto is_json = [](const std::string& text) {
    return Unless<Json::parse_error>(
               [&] { return Unless<Json::out_of_range>([&] { return Json::parse(text); }); })
        .has_value();
  };
  REQUIRE(is_json(WriteFilterAnswer(question, judgement)));
  REQUIRE(is_json(scheduler::WriteScores(question.names, scores)));
  return true;
}

constexpr const char* kPod =
    R"({"kind":"Pod","metadata":{"name":"p","namespace":"n","uid":"u","annotations":)"
    R"({"nvidia.com/use-gputype":"A10","hami.io/gpu-scheduler-policy":"spread,numa",)"
    R"("aliquot.io/swappable":"false","hami.io/device-scoring-weights":"slot=1,core=2,memory=3"}},)"
    R"("spec":{"initContainers":[{"name":"i","restartPolicy":"Always"}],"containers":[{"name":"c",)"
    R"("env":[{"name":"CUDA_DEVICE_MEMORY_LIMIT_0","value":"1g"}],"envFrom":[{}],)"
    R"("volumeMounts":[{"mountPath":"/etc/a"}],"resources":{"limits":{"nvidia.com/gpumem":"4Gi",)"
    R"("nvidia.com/gpucores":"30","nvidia.com/priority":"1"}}}]}})";

constexpr const char* kManifests = R"(kind: Node
metadata:
  name: a
  annotations:
    hami.io/node-nvidia-register: "a,10,24576,100,A10,0,true:b,10,24576,100,A10,1,true:"
spec: {taints: [{key: k, effect: PreferNoSchedule}]}
---
kind: ResourceQuota
metadata: {name: q}
spec: {hard: {limits.nvidia.com/gpumem: 30k}, scopes: [BestEffort]}
---
kind: Job
metadata: {name: j}
spec:
  parallelism: 3
  template:
    spec:
      containers:
      - &c {name: c, resources: {limits: {nvidia.com/gpu: 2, nvidia.com/gpumem-percentage: 25}}}
      - {<<: *c, name: 'd'} # e
)";

}  // namespace

std::vector<Parser> DocumentParsers() {
  const std::string pod = kPod;
  return {
      {"documents",
       CheckDocuments,
       {kManifests, "a: |\n  b\nc: >-\n  d\n? e\n: !!str \"\\u00e9\"\n...\n",
        R"({"metadata":{"managedFields":[{}]},"a":[1.5e3,true,null,"\u00e9"]} // b)"}},
      {"manifests", CheckManifests, {kManifests, std::string(kManifests) + "---\n" + pod}},
      {"settings",
       CheckSettings,
       {"nvidia:\n  resourceCountName: a/b\n  memoryFactor: 2\n  deviceSplitCount: 4\n"
        "  deviceMemoryScaling: 1.5\n  gpuCorePolicy: force\n"
        "  migProfileAllowlist: [{models: [A30], profiles: [1g.6gb]}]\n"
        "vnpus: [{commonWord: X, memoryAllocatable: 9, templates: [{name: t, memory: 3}]}]\n",
        R"({"nodeconfig":[{"name":"a","devicecorescaling":2,"operatingmode":"mig",)"
        R"("filterdevices":{"uuid":[],"index":[1]},"devicemodes":{"whole":{"index":[0]}}}]})"}},
      {"admission",
       CheckAdmission,
       {R"({"apiVersion":"admission.k8s.io/v1","request":{"uid":"u","operation":"CREATE",)"
        R"("subResource":"","object":)" +
        pod + "}}"}},
      {"extender",
       CheckExtender,
       {R"({"Pod":)" + pod + R"(,"NodeNames":["a","bc"]})",
        R"({"pod":)" + pod +
            R"(,"Nodes":{"items":[{"metadata":{"name":"a"},"n":1.5e3},{"metadata":{"name":"bc"}}]}})",
        R"({"PodName":"p","PodNamespace":"n","PodUID":"u","Node":"a"})"}},
  };
}

}  // namespace aliquot::fuzz
