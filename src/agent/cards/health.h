// What an Xid, the driver's report of a fault, means for a card. No I/O, and time is passed in.
#pragma once

#include "agent/settings/settings.h"
#include "core/clock.h"

namespace aliquot::agent::cards {

enum class XidKind : uint8_t {
  kIgnored,   // A program's own fault, or one that the administrator wants passed over.
  kPassing,   // The card is out until it has been quiet for a while.
  kHardware,  // The card needs a reset or a repair.
};

XidKind KindOf(uint64_t xid, const settings::HealthChecks& checks);

// "Xid 79 (the card fell off the bus)".
std::string DescribeXid(uint64_t xid);

// The passing faults of one card. One that comes back soon keeps the card out twice as long.
class Probation {
 public:
  void Record(uint64_t xid, Nanos now, Nanos quiet_period);

  // Empty while the card may be used.
  std::string Fault(Nanos now) const;

 private:
  uint64_t xid_ = 0;
  Nanos length_ = 0;
  Nanos until_ = 0;
};

}  // namespace aliquot::agent::cards
