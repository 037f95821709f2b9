// Follows each slice from one look to the next, for its counters and its utilisation. No I/O.
//
// Percentages run from a mark to the latest look. Marks are set by time and not by looks, so one
// scraper cannot shorten the window of another.
#pragma once

#include <map>

#include "agent/monitor/report.h"

namespace aliquot::agent::monitor {

class Tally {
 public:
  // Begins a look, and sets a mark if the last one is at least `mark_after` old. Slices that the
  // previous look did not count are forgotten.
  void Begin(Nanos now, Nanos mark_after);

  // Once in a look for each slice. `ledger` is null if the tenant has none that can be read.
  History Count(const std::string& tenant, const census::SliceUse& slice,
                const census::Totals* ledger);

  Nanos window() const { return now_ - older_mark_; }

 private:
  struct Account {
    census::Totals latest;
    census::Totals at_newer_mark;
    census::Totals at_older_mark;
    Nanos last_active = 0;
    Nanos counted_at = 0;
  };

  std::map<std::pair<std::string, uint64_t>, Account> accounts_;
  Nanos now_ = 0;
  Nanos newer_mark_ = 0;
  Nanos older_mark_ = 0;
};

}  // namespace aliquot::agent::monitor
