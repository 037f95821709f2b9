#include "metrics/histogram.h"

#include <algorithm>

namespace aliquot::metrics {

void Histogram::Observe(double value) {
  ++counts_[static_cast<size_t>(std::ranges::lower_bound(bounds_, value) - bounds_.begin())];
  sum_ += value;
}

void Histogram::AddTo(Page& page, const Labels& labels) const {
  double count = 0;
  for (size_t i = 0; i < counts_.size(); ++i) {
    count += static_cast<double>(counts_[i].load());
    const std::string bound = i < bounds_.size() ? FormatNumber(bounds_[i]) : "+Inf";
    page.AddPart("_bucket", labels, {{"le", bound}}, count);
  }
  page.AddPart("_sum", labels, {}, sum_).AddPart("_count", labels, {}, count);
}

}  // namespace aliquot::metrics
