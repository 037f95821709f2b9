// What an administrator should hear of when one snapshot follows another.
#pragma once

#include "agent/cards/snapshot.h"

namespace aliquot::agent::cards {

struct Change {
  const char* reason;  // As in an event.
  bool warning;
  std::string message;
};

std::vector<Change> ChangesBetween(const Snapshot& before, const Snapshot& after);

}  // namespace aliquot::agent::cards
