// Whether a tenant could be moved, found out without disturbing it.
#pragma once

#include "cli/control/members.h"
#include "cli/machine.h"

namespace aliquot::cli::warden {

class Fitness {
 public:
  Fitness(Machine& machine, std::string name) : machine_(machine), name_(std::move(name)) {}

  // Why not, or "". What its records tell, everybody reads there.
  std::string ObstacleToParking();
  std::string ObstacleToWaking();

  // After ObstacleToParking: whether the host's memory also has room for the tenants that are
  // leaving other cards.
  bool FitsBesideOthersLeaving() const;

 private:
  Machine& machine_;
  const std::string name_;

  // Finding processes means reading all of /proc, so they are kept while the records stay the same.
  std::vector<control::Member> members_;
  int misses_ = 0;
};

}  // namespace aliquot::cli::warden
