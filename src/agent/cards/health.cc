#include "agent/cards/health.h"

#include <algorithm>

namespace aliquot::agent::cards {
namespace {

constexpr uint64_t kProgramFaults[] = {13, 31, 43, 45, 68, 109};

// Those after which NVIDIA's catalogue of Xids asks for a reset of the card or the machine.
constexpr std::pair<uint64_t, const char*> kHardwareFaults[] = {
    {48, "a memory error that cannot be corrected"},
    {62, "a controller on the card halted"},
    {64, "bad memory could not be taken out of use"},
    {74, "an NVLink failed"},
    {79, "the card fell off the bus"},
    {95, "a memory error that was not contained"},
    {119, "the card's firmware does not answer"},
    {120, "the card's firmware failed"},
    {140, "a memory error with no recovery"},
    {143, "the card failed to start"}};

// In quiet periods: the longest that a card is out, and how long a fault counts against it.
constexpr int kLongestProbation = 32;

const char* HardwareFault(uint64_t xid) {
  for (const auto& [number, meaning] : kHardwareFaults) {
    if (number == xid) return meaning;
  }
  return nullptr;
}

}  // namespace

XidKind KindOf(uint64_t xid, const settings::HealthChecks& checks) {
  const bool excused = checks.disabled.Has(xid) || std::ranges::count(kProgramFaults, xid) != 0;
  if (excused && !checks.enabled.Has(xid)) return XidKind::kIgnored;
  return HardwareFault(xid) != nullptr ? XidKind::kHardware : XidKind::kPassing;
}

std::string DescribeXid(uint64_t xid) {
  const char* meaning = HardwareFault(xid);
  return "Xid " + std::to_string(xid) + (meaning ? " (" + std::string(meaning) + ")" : "");
}

void Probation::Record(uint64_t xid, Nanos now, Nanos quiet_period) {
  const Nanos longest = kLongestProbation * quiet_period;
  if (now >= until_) {
    const bool is_relapse = length_ != 0 && now - until_ < longest;
    length_ = is_relapse ? std::min(2 * length_, longest) : quiet_period;
    xid_ = xid;
  }
  until_ = now + length_;
}

std::string Probation::Fault(Nanos now) const {
  if (now >= until_) return "";
  return DescribeXid(xid_) + "; it returns after " +
         std::to_string((length_ + kSecond - 1) / kSecond) + " s without a fault";
}

}  // namespace aliquot::agent::cards
