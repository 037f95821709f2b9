#include "placement/request.h"

#include "placement/resources.h"

namespace aliquot::placement {
namespace {

bool SkipsWebhook(const Pod& pod, SkipLabel label) {
  return label == SkipLabel::kHeed && Lookup(pod.labels, "hami.io/webhook") == "ignore";
}

Ask ReadAsk(const Container& container, const Vendor& vendor, bool through_webhook) {
  const Resources resources(container);
  const auto count = resources.Integer(vendor.count_resource);
  const auto memory = resources.Memory(vendor.memory_resource, vendor.memory_factor);
  const auto percent = resources.Integer(vendor.percentage_resource, 100);
  const auto cores = resources.Integer(vendor.cores_resource);

  Ask ask{.role = container.role};
  ask.priority = resources.Integer(vendor.priority_resource).value_or(ask.priority);
  if (count) {
    ask.cards = *count;
  } else if (memory || percent || cores) {
    ask.cards = through_webhook ? vendor.default_count : 0;
    if (ask.cards == 0) {
      throw Refusal(vendor.count_resource + " in container " + container.name,
                    "is needed beside an amount of memory or compute, as no default applies");
    }
  }
  if (ask.cards == 0) return ask;

  ask.memory = memory.value_or(0);
  if (ask.memory == 0) ask.memory_percent = percent.value_or(0);
  if (ask.memory == 0 && ask.memory_percent == 0) ask.memory = vendor.default_memory;
  if (ask.memory == 0 && ask.memory_percent == 0) ask.memory_percent = 100;

  const bool exclusive = through_webhook && (percent == 100 || (!memory && !percent));
  ask.cores = std::min<int64_t>(cores.value_or(exclusive ? 100 : vendor.default_cores), 100);
  return ask;
}

bool IsSwappable(const Pod& pod) {
  // No other spelling, so that all who read the pod agree.
  const std::string_view text = Lookup(pod.annotations, kSwappableKey);
  if (text.empty() || text == "false" || text == "true") return text == "true";
  throw Refusal(kSwappableKey, Quoted(text) + R"( must be "true" or "false")");
}

void ReadAnnotations(const Pod& pod, const Config& config, Request& request) {
  const auto of_vendor = [&](const char* name) {
    return Trim(Lookup(pod.annotations, config.vendor.annotation_prefix + name));
  };
  request.filter = {.types = CommaList(Lowercase(of_vendor("use-gputype"))),
                    .banned_types = CommaList(Lowercase(of_vendor("nouse-gputype"))),
                    .uuids = CommaList(of_vendor("use-gpuuuid")),
                    .banned_uuids = CommaList(of_vendor("nouse-gpuuuid")),
                    .modes = std::string(of_vendor("vgpu-mode"))};
  request.swappable =
      IsSwappable(pod) && std::ranges::count(config.unenforced_namespaces, pod.name_space) == 0;
  request.swap_factor = config.swap_factor;
  ReadPolicies(pod, config, ParseBoolean(of_vendor("numa-bind")).value_or(false), request);
}

}  // namespace

void ReadPolicies(const Pod& pod, const Config& config, bool numa_bind, Request& request) {
  const std::string_view nodes = Trim(Lookup(pod.annotations, kNodePolicyKey));
  request.node_policy =
      nodes.empty() ? config.node_policy : ParseNodePolicy(nodes).value_or(NodePolicy::kBinpack);
  const std::string_view cards = Trim(Lookup(pod.annotations, kCardPolicyKey));
  request.card_policy = ParseCardPolicy(cards.empty() ? config.card_policy : cards, numa_bind);

  constexpr const char* kWeights = "hami.io/device-scoring-weights";
  const std::string_view text = Trim(Lookup(pod.annotations, kWeights));
  if (text.empty()) return;
  const std::optional<Weights> weights = ParseWeights(text);
  if (!weights) {
    throw Refusal(kWeights, Quoted(text) +
                                " must be like slot=1,core=1,memory=1: each key once, with "
                                "integers that are 0 or more and not all 0");
  }
  request.weights = *weights;
}

void RefusePrivileges(const Pod& pod, SkipLabel label) {
  for (const Container& container : pod.containers) {
    if (container.privileged && !SkipsWebhook(pod, label)) {
      throw Refusal("securityContext.privileged",
                    "container " + container.name + " is privileged, so it would see every card");
    }
  }
}

Request ReadRequest(const Pod& pod, const Config& config, SkipLabel label) {
  if (pod.containers.empty()) throw Refusal("spec.containers", "pod has no containers");
  const bool through_webhook = !SkipsWebhook(pod, label);
  Request request;
  request.uid = pod.uid;
  request.name_space = pod.name_space;
  request.traits = pod.traits;
  request.vendor = config.vendor.word;
  for (const Container& container : pod.containers) {
    request.containers.push_back(ReadAsk(container, config.vendor, through_webhook));
  }
  if (!request.WantsCards()) return request;

  RefusePrivileges(pod, label);
  ReadAnnotations(pod, config, request);
  return request;
}

bool WantsCards(const Container& container, const Vendor& vendor) {
  const Resources resources(container);
  if (const std::string* count = resources.Text(vendor.count_resource)) {
    const std::optional<Quantity> quantity = ParseQuantity(*count);
    return !quantity || quantity->value != 0;
  }
  return resources.Text(vendor.memory_resource) != nullptr ||
         resources.Text(vendor.percentage_resource) != nullptr ||
         resources.Text(vendor.cores_resource) != nullptr;
}

bool IsOurs(const Pod& pod, const Config& config) {
  const std::string& name = pod.scheduler_name;
  if (name.empty() || name == "default-scheduler") return !SkipsWebhook(pod, SkipLabel::kHeed);
  return std::ranges::find(config.scheduler_names, name) != config.scheduler_names.end();
}

}  // namespace aliquot::placement
