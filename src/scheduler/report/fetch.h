#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace aliquot::report {

struct Fetched {
  std::string body;
  std::string problem;  // Empty after a 200.
};

// GETs all the URLs at once, in plain HTTP, through no proxy and following no redirect.
std::vector<Fetched> FetchAll(const std::vector<std::string>& urls,
                              std::chrono::milliseconds timeout);

}  // namespace aliquot::report
