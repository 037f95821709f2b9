// The memory of swappable tenants that cannot be parked now, which no fixed pod may be promised.
#pragma once

#include <deque>

#include "agent/plugin/room.h"

namespace aliquot::agent::plugin {

PinnedMiB ReadPinned(const std::string& runtime_dir);

// What is published of it. Each change is a write to the node, which all who watch nodes
// receive, so the figures are rounded up, rise at once, and are slow to fall.
class PinnedMemory {
 public:
  PinnedMiB Damp(const PinnedMiB& seen, Nanos now);

 private:
  std::deque<std::pair<Nanos, PinnedMiB>> recent_;
};

}  // namespace aliquot::agent::plugin
