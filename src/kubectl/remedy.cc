#include "kubectl/remedy.h"

namespace aliquot::kubectl {
namespace {

using Kind = Change::Kind;

constexpr int64_t kWhole = 1000;

// The greatest value up to `most` that passes. `good` is known to, and so is the result.
template <typename Passes>
int64_t Greatest(int64_t good, int64_t most, const Passes& passes) {
  if (good == most || passes(most)) return most;
  for (int64_t bad = most; bad - good > 1;) {
    const int64_t middle = good + (bad - good) / 2;
    (passes(middle) ? good : bad) = middle;
  }
  return good;
}

}  // namespace

double Remedy::size() const {
  double sum = 0;
  for (const Change& change : changes) {
    const double part = 1 - static_cast<double>(change.to) / static_cast<double>(change.from);
    sum += part * part;
  }
  return sum;
}

RemedyFinder::RemedyFinder(const placement::Cluster& cluster, const placement::Config& config,
                           const placement::Pod& pod)
    : cluster_(cluster), config_(config), pod_(pod) {
  // Such as the whole manifest that kubectl leaves there, which each candidate would copy.
  std::erase_if(pod_.annotations, [](const auto& entry) {
    return entry.first.find("kubernetes.io/") != std::string::npos;
  });
  const placement::Vendor& vendor = config.vendor;
  const placement::Request request = ReadRequest(pod, config);
  for (size_t container = 0; container < request.containers.size(); ++container) {
    const placement::Ask& ask = request.containers[container];
    // Never down to 0, which means the default or no limit.
    const auto add = [&](Kind kind, const std::string& key, int64_t amount) {
      if (amount > 1) least_.push_back({kind, container, key, amount, 1});
    };
    add(Kind::kCards, vendor.count_resource, ask.cards);
    add(Kind::kMemory, vendor.memory_resource,
        (ask.memory + vendor.memory_factor - 1) / vendor.memory_factor);
    add(Kind::kMemoryPercent, vendor.percentage_resource, ask.memory_percent);
    add(Kind::kCompute, vendor.cores_resource, ask.cores);
  }
  std::vector<std::string> keys;
  if (request.card_policy.mutex) keys.emplace_back("hami.io/gpu-scheduler-policy");
  for (const char* name :
       {"use-gputype", "nouse-gputype", "use-gpuuuid", "nouse-gpuuuid", "vgpu-mode", "numa-bind"}) {
    keys.push_back(vendor.annotation_prefix + name);
  }
  for (const std::string& key : keys) {
    if (pod.annotations.contains(key)) least_.push_back({Kind::kAnnotation, 0, key, 1, 0});
  }
}

std::vector<Remedy> RemedyFinder::On(const std::string& node) {
  constexpr size_t kMostOrders = 8;
  if (least_.empty() || exhausted() || !Fits(least_, node)) return {};

  // One remedy cuts all amounts alike. Each of the others lets one field bear all that it can.
  const auto fits_scaled = [&](int64_t thousandths) { return Fits(Scaled(thousandths), node); };
  std::vector<Remedy> remedies = {Restore(Scaled(Greatest(0, kWhole, fits_scaled)), 0, node)};
  for (size_t last = 0; last < std::min(least_.size(), kMostOrders); ++last) {
    remedies.push_back(Restore(least_, last, node));
  }
  std::ranges::sort(remedies, {}, &Remedy::size);
  return remedies;
}

bool RemedyFinder::Fits(const Changes& changes, const std::string& node) {
  placement::Pod pod = pod_;
  for (const Change& change : changes) {
    if (change.to == change.from) continue;
    if (change.kind == Kind::kAnnotation) {
      pod.annotations.erase(change.key);
    } else {
      placement::Container& container = pod.containers[change.container];
      container.limits[change.key] = container.requests[change.key] = std::to_string(change.to);
    }
  }
  work_ += pod.containers.size();
  try {
    return cluster_.Filter(ReadRequest(pod, config_), {&node, 1}).front().fits();
  } catch (const placement::Refusal&) {
    return false;
  }
}

RemedyFinder::Changes RemedyFinder::Scaled(int64_t thousandths) const {
  Changes changes = least_;
  for (Change& change : changes) {
    if (change.kind == Kind::kAnnotation) continue;
    change.to = std::max<int64_t>(change.from * thousandths / kWhole, 1);
  }
  return changes;
}

// Raises each field in turn as far as it still fits, ending with `last`.
Remedy RemedyFinder::Restore(Changes changes, size_t last, const std::string& node) {
  for (size_t step = 1; step <= changes.size(); ++step) {
    Change& change = changes[(last + step) % changes.size()];
    change.to = Greatest(change.to, change.from, [&](int64_t value) {
      change.to = value;
      return Fits(changes, node);
    });
  }
  std::erase_if(changes, [](const Change& change) { return change.to == change.from; });
  return {std::move(changes)};
}

}  // namespace aliquot::kubectl
