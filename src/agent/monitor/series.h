// A Report in Prometheus's text format (docs/metrics.md).
#pragma once

#include "agent/monitor/report.h"
#include "metrics/page.h"

namespace aliquot::agent::monitor {

// The cards, tenants or slices of a report, each with the labels that all its series share.
template <typename Subject>
class Rows {
 public:
  void Add(const Subject& subject, metrics::Labels labels) {
    rows_.emplace_back(&subject, std::move(labels));
  }

  // Adds a series for each row to the page's current family. value(subject) is a number, or an
  // optional one for a series that not all rows have.
  template <typename Value>
  void Write(metrics::Page& page, Value value, const metrics::Labels& more = {}) const {
    for (const auto& [subject, labels] : rows_) {
      const auto found = std::optional(value(*subject));
      if (found) page.Add(labels, more, static_cast<double>(*found));
    }
  }

  auto begin() const { return rows_.begin(); }
  auto end() const { return rows_.end(); }

 private:
  std::vector<std::pair<const Subject*, metrics::Labels>> rows_;
};

// The labels have other names in HAMi's older series.
enum class Naming { kCurrent, kLegacy };

struct Subjects {
  // `report` must outlive it.
  Subjects(const Report& report, Naming naming);

  Rows<CardReport> cards;
  Rows<CardReport> cards_without_node;
  Rows<TenantReport> tenants;
  Rows<SliceReport> slices;
  Rows<SliceReport> granted_slices;  // Those of tenants whose grant can be read.
};

void AddAliquotSeries(metrics::Page& page, const Report& report, const Subjects& subjects);
void AddHamiSeries(metrics::Page& page, const Report& report, const Subjects& subjects,
                   Naming naming);

std::string RenderSeries(const Report& report, bool legacy_names);

}  // namespace aliquot::agent::monitor
