// Caps on what the pods of a namespace may book.
#pragma once

#include <limits>

#include "placement/constraints.h"
#include "placement/inventory.h"

namespace aliquot::placement {

// What a quota's scopes select pods by.
struct PodTraits {
  bool has_deadline = false;
  bool best_effort = true;
  bool cross_namespace_affinity = false;
  std::string priority_class;

  auto operator<=>(const PodTraits&) const = default;
};

// Totals over all cards.
struct Allowance {
  static constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

  int64_t memory = kUnlimited;
  int64_t cores = kUnlimited;

  bool Covers(const Load& load) const { return load.memory <= memory && load.cores <= cores; }
  bool operator==(const Allowance&) const = default;
};

struct Quota {
  std::string name_space;
  std::string name;
  Allowance hard;
  std::vector<Requirement> scopes;  // Keyed by the scope's name. All must hold.

  bool Selects(const PodTraits& pod) const;
  bool operator==(const Quota&) const = default;
};

// The quotas of one namespace and what its pods hold. Holdings are kept by traits rather than by
// quota, so a quota that comes after its pods counts them too.
class QuotaBook {
 public:
  void Set(Quota quota);
  void Remove(const std::string& name) { quotas_.erase(name); }

  void Charge(const PodTraits& pod, const Load& load);
  void Refund(const PodTraits& pod, const Load& load) { Charge(pod, Load{} - load); }

  // What the tightest of the quotas that select the pod leave. Never negative.
  Allowance Left(const PodTraits& pod) const;

  bool empty() const { return quotas_.empty() && held_.empty(); }

 private:
  std::map<std::string, Quota> quotas_;
  std::map<PodTraits, Load> held_;
};

}  // namespace aliquot::placement
