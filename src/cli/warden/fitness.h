// Whether a running tenant could be parked, found out without disturbing it.
#pragma once

#include "cli/control/members.h"
#include "cli/machine.h"

namespace aliquot::cli::warden {

class Fitness {
 public:
  // Why not, or "". What its records tell, everybody reads there.
  std::string Obstacle(Machine& machine, const std::string& name);

 private:
  // Finding processes means reading all of /proc, so they are kept while the records stay the same.
  std::vector<control::Member> members_;
  int misses_ = 0;
};

}  // namespace aliquot::cli::warden
