#include "scheduler/admission/sense.h"

#include <set>

#include "core/grant.h"
#include "placement/booking.h"
#include "placement/quantity.h"
#include "placement/spelling.h"

namespace aliquot::admission {
namespace {

using placement::Refusal;
using std::to_string;

void CheckAmounts(const placement::Container& container, const placement::Ask& ask,
                  bool pod_wants_cards, const placement::Vendor& vendor,
                  std::vector<std::string>& warnings) {
  const auto where = [&](const std::string& name) {
    return name + " in container " + container.name;
  };
  const auto has = [&](const std::string& name) { return AmountOf(container, name) > 0; };
  if (ask.cards == 0) {
    for (const std::string& name :
         {vendor.memory_resource, vendor.percentage_resource, vendor.cores_resource}) {
      if (has(name)) throw Refusal(where(name), "is set, but " + vendor.count_resource + " is 0");
    }
    // The default scheduler would look for a node that offers priorities.
    if (!pod_wants_cards && has(vendor.priority_resource)) {
      throw Refusal(where(vendor.priority_resource), "is set, but the pod asks for no card");
    }
    return;
  }
  if (ask.cards > static_cast<int64_t>(kMaxCards)) {
    throw Refusal(where(vendor.count_resource),
                  "a container can have at most " + to_string(kMaxCards) + " cards");
  }
  if (ask.priority > kMaxPriority) {
    throw Refusal(where(vendor.priority_resource), "must be at most " + to_string(kMaxPriority));
  }
  if (has(vendor.memory_resource) && has(vendor.percentage_resource)) {
    warnings.push_back(where(vendor.percentage_resource) + ": has no effect beside " +
                       vendor.memory_resource);
  }
  if (AmountOf(container, vendor.cores_resource) > 100) {
    warnings.push_back(where(vendor.cores_resource) + ": counts as 100, which is all of each card");
  }
}

void CheckFilter(const placement::Request& request, const std::string& prefix) {
  const placement::CardFilter& filter = request.filter;
  const auto banned = [&](const std::string& type) {
    return std::ranges::any_of(filter.banned_types, [&](const std::string& part) {
      return type.find(part) != std::string::npos;
    });
  };
  // Longer lists are not worth comparing each with each.
  constexpr size_t kMostPairs = 10'000;
  if (!filter.types.empty() && filter.types.size() * filter.banned_types.size() <= kMostPairs &&
      std::ranges::all_of(filter.types, banned)) {
    throw Refusal(prefix + "use-gputype", prefix + "nouse-gputype rules out every type it allows");
  }

  std::set<std::string> allowed(filter.uuids.begin(), filter.uuids.end());
  for (const std::string& uuid : filter.banned_uuids) allowed.erase(uuid);
  const int64_t most = std::ranges::max(request.containers, {}, &placement::Ask::cards).cards;
  if (!filter.uuids.empty() && std::ssize(allowed) < most) {
    throw Refusal(prefix + "use-gpuuuid", "with " + prefix + "nouse-gpuuuid applied it allows " +
                                              to_string(allowed.size()) + " of the " +
                                              to_string(most) + " cards needed");
  }

  using placement::Mode;
  const auto named = [&](Mode mode) {
    return filter.modes.find(ToString(mode)) != std::string::npos;
  };
  if (!filter.modes.empty() && !named(Mode::kShared) && !named(Mode::kMig) && !named(Mode::kMps)) {
    throw Refusal(prefix + "vgpu-mode",
                  placement::Quoted(filter.modes) + " must name hami-core, mig or mps");
  }
}

void CheckSwappable(const placement::Pod& pod, const placement::Request& request,
                    const placement::Vendor& vendor, std::vector<std::string>& warnings) {
  const std::string& modes = request.filter.modes;
  if (!modes.empty() && modes.find(ToString(placement::Mode::kShared)) == std::string::npos) {
    throw Refusal(placement::kSwappableKey, "only tenants of hami-core cards can be parked, and " +
                                                vendor.annotation_prefix +
                                                "vgpu-mode rules those out");
  }
  for (size_t i = 0; i < pod.containers.size(); ++i) {
    const placement::Container& container = pod.containers[i];
    const placement::Ask& ask = request.containers[i];
    const auto limit = placement::ParseQuantity(placement::Lookup(container.limits, "memory"));
    if (ask.cards == 0 || !limit || limit->value <= 0) continue;
    const int64_t limit_mib = limit->value >> 20U;
    const std::string where = "limits.memory in container " + container.name + ": ";
    if (ask.memory == 0) {
      warnings.push_back(where +
                         "it is parked only while its card memory fits under this limit too");
    } else if (limit_mib < ask.cards * ask.memory) {
      warnings.push_back(where + to_string(limit_mib) + " MiB cannot hold its " +
                         to_string(ask.cards * ask.memory) +
                         " MiB of card memory, so it may not be parked");
    }
  }
}

// A percentage counts as nothing, since the card is not chosen yet.
placement::Load LeastTotal(const placement::Request& request) {
  placement::Booking booking;
  for (const placement::Ask& ask : request.containers) {
    booking.containers.push_back(
        {ask.role, {{"any", request.vendor, ask.cards * ask.memory, ask.cards * ask.cores}}});
  }
  return placement::ChargesOf(booking)["any"];
}

}  // namespace

int64_t AmountOf(const placement::Container& container, std::string_view resource) {
  std::string_view text = placement::Lookup(container.limits, resource);
  if (text.empty()) text = placement::Lookup(container.requests, resource);
  return placement::ParseQuantity(text).value_or(placement::Quantity{}).value;
}

std::vector<std::string> CheckSense(const placement::Pod& pod, const placement::Request& request,
                                    const placement::Vendor& vendor) {
  std::vector<std::string> warnings;
  const bool wants_cards = request.WantsCards();
  for (size_t i = 0; i < pod.containers.size(); ++i) {
    CheckAmounts(pod.containers[i], request.containers[i], wants_cards, vendor, warnings);
  }
  if (!wants_cards) return warnings;
  CheckFilter(request, vendor.annotation_prefix);
  if (request.swappable) CheckSwappable(pod, request, vendor, warnings);
  return warnings;
}

std::vector<std::string> NearMisses(const placement::Pod& pod, const placement::Vendor& vendor) {
  std::vector<std::string> warnings = placement::DoubtfulAnnotations(pod, vendor);
  for (const placement::Container& container : pod.containers) {
    for (const auto& [name, amount] : container.limits) {
      const std::string meant = placement::ResourceMeantBy(name, vendor);
      if (meant.empty()) continue;
      warnings.emplace_back(name)
          .append(" in container " + container.name)
          .append(": is not a resource that Aliquot places; did you mean " + meant + "?");
      return warnings;
    }
  }
  return warnings;
}

void CheckUnbound(const placement::Pod& pod) {
  if (pod.constraints.node_name.empty()) return;
  throw Refusal("spec.nodeName",
                "pod has node assigned, so no scheduler would give it cards; select the node "
                "with nodeSelector kubernetes.io/hostname");
}

void CheckQuotas(const placement::Request& request, const std::vector<placement::Quota>& quotas,
                 const placement::Vendor& vendor) {
  const placement::Load total = LeastTotal(request);
  for (const placement::Quota& quota : quotas) {
    if (!quota.Selects(request.traits)) continue;
    const auto check = [&](const std::string& name, int64_t asked, int64_t hard, const char* unit) {
      if (asked <= hard) return;
      throw Refusal(name, "exceeding resource quota " + quota.name + ": the pod needs " +
                              to_string(asked) + unit + ", and the namespace may have " +
                              to_string(hard) + unit);
    };
    check(vendor.memory_resource, total.memory, quota.hard.memory, " MiB");
    check(vendor.cores_resource, total.cores, quota.hard.cores, "%");
    if (quota.hard.memory == 0) {
      throw Refusal(vendor.count_resource,
                    "exceeding resource quota " + quota.name + ", which allows no card memory");
    }
  }
}

}  // namespace aliquot::admission
