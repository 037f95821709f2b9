#include "placement/verdict.h"

#include <set>

namespace aliquot::placement {

const char* ToString(Reason reason) {
  constexpr std::array<const char*, kReasons> kNames = {"CardNotHealth",
                                                        "CardCordoned",
                                                        "CardTypeMismatch",
                                                        "NumaNotFit",
                                                        "CardUuidMismatch",
                                                        "CardTimeSlicingExhausted",
                                                        "ExclusiveDeviceAllocateConflict",
                                                        "ResourceQuotaNotFit",
                                                        "CardInsufficientMemory",
                                                        "CardInsufficientCore",
                                                        "CardComputeUnitsExhausted",
                                                        "CardMigTopologyInfeasible",
                                                        "AllocatedCardsInsufficientRequest",
                                                        "ModeNotFit",
                                                        "CardNotFoundCustomFilterRule",
                                                        "CardAppClassMismatch",
                                                        "CardQosPolicyMismatch",
                                                        "CardNotSwappable",
                                                        "CardMemoryKeptForSwappable",
                                                        "CardSwapFactorExceeded",
                                                        "CardMemoryPinned"};
  return kNames[static_cast<size_t>(reason)];
}

std::string ToString(const Verdict& verdict) {
  if (verdict.outcome == Verdict::Outcome::kNodeUnregistered) return "node unregistered";
  if (verdict.outcome == Verdict::Outcome::kTooFewCards) return "NodeInsufficientDevice";
  std::set<std::string> items;
  for (size_t reason = 0; reason < kReasons; ++reason) {
    if (verdict.counts[reason] == 0) continue;
    items.insert(std::to_string(verdict.counts[reason]) + "/" + std::to_string(verdict.cards) +
                 " " + ToString(static_cast<Reason>(reason)));
  }
  std::string text;
  for (const std::string& item : items) text += text.empty() ? item : ", " + item;
  return text;
}

}  // namespace aliquot::placement
