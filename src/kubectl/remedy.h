// The smallest changes to a pod's request that make it fit.
//
// Every candidate is written into a copy of the pod, read as the scheduler would read it, and
// placed. So a remedy always fits, whatever the rules of placement become.
#pragma once

#include "placement/cluster.h"

namespace aliquot::kubectl {

// One field of a pod, lowered.
struct Change {
  enum class Kind : uint8_t { kMemory, kMemoryPercent, kCompute, kCards, kAnnotation };

  Kind kind;
  size_t container;  // Not for an annotation.
  std::string key;   // Of the resource or the annotation.
  int64_t from;      // As the key counts. An annotation goes from 1 to 0, which removes it.
  int64_t to;

  bool operator==(const Change&) const = default;
};

struct Remedy {
  std::vector<Change> changes;

  // The sum of the squares of the parts that are given up, so that two small cuts beat a deep one.
  double size() const;
};

class RemedyFinder {
 public:
  // `cluster` and `config` must outlive it. Throws a placement::Refusal.
  RemedyFinder(const placement::Cluster& cluster, const placement::Config& config,
               const placement::Pod& pod);

  // Smallest first, for a node that the pod does not fit as it is.
  std::vector<Remedy> On(const std::string& node);

  // The work is limited. From then on, On finds nothing.
  bool exhausted() const { return work_ > kMostWork; }

 private:
  using Changes = std::vector<Change>;

  static constexpr size_t kMostWork = 1'000'000;  // Containers fitted.

  bool Fits(const Changes& changes, const std::string& node);
  Changes Scaled(int64_t thousandths) const;
  Remedy Restore(Changes changes, size_t last, const std::string& node);

  const placement::Cluster& cluster_;
  const placement::Config& config_;
  placement::Pod pod_;
  Changes least_;  // Every field that can be lowered, at its lowest.
  size_t work_ = 0;
};

}  // namespace aliquot::kubectl
