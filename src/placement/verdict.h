// Whether a pod fits a node, and if not, why, in HAMi's words.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace aliquot::placement {

// Why a card was passed over, in the order of the tests. The first that fails is counted.
enum class Reason : uint8_t {
  kCardNotHealth,
  kCardCordoned,
  kCardTypeMismatch,
  kNumaNotFit,
  kCardUuidMismatch,
  kCardTimeSlicingExhausted,
  kExclusiveDeviceAllocateConflict,
  kResourceQuotaNotFit,
  kCardInsufficientMemory,
  kCardInsufficientCore,
  kCardComputeUnitsExhausted,
  kCardMigTopologyInfeasible,
  kAllocatedCardsInsufficientRequest,  // The card would do, but there are too few like it.

  // Only a Rule gives these.
  kModeNotFit,
  kCardNotFoundCustomFilterRule,
  kCardAppClassMismatch,
  kCardQosPolicyMismatch,

  // Only swappable pods bring these about. The last three stand for kCardInsufficientMemory.
  kCardNotSwappable,
  kCardMemoryKeptForSwappable,
  kCardSwapFactorExceeded,
  kCardMemoryPinned,
};

inline constexpr size_t kReasons = static_cast<size_t>(Reason::kCardMemoryPinned) + 1;

const char* ToString(Reason reason);

// Plain numbers, so that judging a thousand nodes allocates nothing for each.
struct Verdict {
  enum class Outcome : uint8_t { kFits, kNodeUnregistered, kTooFewCards, kCardsRefused };

  Outcome outcome = Outcome::kFits;
  uint32_t container = 0;                   // The one that found no room.
  uint16_t cards = 0;                       // With kCardsRefused, how many the vendor has here,
  std::array<uint16_t, kReasons> counts{};  // and how many failed for each Reason.

  bool fits() const { return outcome == Outcome::kFits; }
  uint16_t& operator[](Reason reason) { return counts[static_cast<size_t>(reason)]; }
  bool operator==(const Verdict&) const = default;
};

// "1/4 CardInsufficientCore, 3/4 CardInsufficientMemory". Empty if the pod fits.
std::string ToString(const Verdict& verdict);

}  // namespace aliquot::placement
