// What is served on --metrics-bind-address and on --page-bind.
#pragma once

#include "http/server.h"
#include "scheduler/report/counters.h"
#include "scheduler/report/mirror.h"

namespace aliquot::report {

struct Standing {
  bool synced = false;  // The mirror has had its first full lists.
  bool leader = false;  // This replica binds.
};

struct Options {
  placement::Vendor vendor;
  bool legacy_metrics = false;
  uint16_t agent_port = 9394;          // Where agents serve /usage.
  std::function<Standing()> standing;  // Called on many threads.
};

// `mirror` and `counters` must outlive the routes.
std::vector<http::Route> MetricsRoutes(const Mirror& mirror, const Counters& counters,
                                       const Options& options);
std::vector<http::Route> PageRoutes(const Mirror& mirror, const Options& options);

}  // namespace aliquot::report
