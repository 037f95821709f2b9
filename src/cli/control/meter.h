#pragma once

#include "cli/control/census.h"
#include "cli/machine.h"

namespace aliquot::cli::control {

// Looks at a machine again and again. Without a driver it still shows the tenants.
class Meter {
 public:
  explicit Meter(Machine& machine);

  // Whether any tenant had a process on a card at the last look.
  bool saw_processes() const;

  // What is held now, and what was used since the last look.
  Usage Read();

 private:
  Machine& machine_;
  Census last_;
};

}  // namespace aliquot::cli::control
