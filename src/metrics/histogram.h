#pragma once

#include <atomic>
#include <vector>

#include "metrics/page.h"

namespace aliquot::metrics {

// Counts observations by size. Any thread may use it at any time, and none waits.
class Histogram {
 public:
  // The buckets' upper bounds, ascending, without infinity.
  explicit Histogram(std::vector<double> bounds)
      : bounds_(std::move(bounds)), counts_(bounds_.size() + 1) {}

  void Observe(double value);

  // Adds its series to the family that Page::Histogram has started.
  void AddTo(Page& page, const Labels& labels = {}) const;

 private:
  const std::vector<double> bounds_;
  std::vector<std::atomic<uint64_t>> counts_;
  std::atomic<double> sum_ = 0;
};

}  // namespace aliquot::metrics
