// What a tenant may use, and the text in which that is stored (docs/formats.md).
#pragma once

#include <array>
#include <span>

#include "core/status.h"
#include "core/text.h"
#include "core/uuid.h"

namespace aliquot {

inline constexpr size_t kMaxCards = 32;
inline constexpr size_t kMaxNameLength = 63;
inline constexpr int kDefaultPriority = 1;
inline constexpr int kMaxPriority = 1'000'000;

// The longest chain of grants, each inside the next.
inline constexpr size_t kMaxNesting = 8;

using TenantName = Text<kMaxNameLength + 1>;

// Letters, digits, '.', '_' and '-', not starting with '.' or '-': safe as a file name.
bool IsValidTenantName(std::string_view name);

enum class Policy {
  kForce,    // The compute share is a cap.
  kBorrow,   // The share is a guarantee, and idle time may be used beyond it.
  kDisable,  // Launches are never held, except by a pause.
};

enum class RunState {
  kRunning,
  kPaused,   // Launches and allocations wait.
  kSwapped,  // Paused, and the tenant's card memory may be in host memory.
};

const char* ToString(Policy policy);
const char* ToString(RunState state);
std::optional<Policy> ParsePolicy(std::string_view text);

struct CardGrant {
  Uuid uuid;
  uint64_t memory_bytes = 0;  // 0: no limit.
  int compute = 0;            // Percent of the card's time. 0: no share.

  bool operator==(const CardGrant&) const = default;
};

// The part of a grant that neighbours and operators may see.
struct Grant {
  TenantName name;
  std::array<CardGrant, kMaxCards> card_storage;
  size_t card_count = 0;
  Policy policy = Policy::kForce;
  int priority = kDefaultPriority;  // Smaller is more urgent.
  RunState state = RunState::kRunning;
  TenantName within;              // The tenant that this one is nested in, if any.
  bool from_environment = false;  // Only a copy of HAMi's variables: changing it does nothing.
  bool swappable = false;         // It may be parked when another tenant needs its memory.
  bool parked = false;            // It is not running for that reason, and comes back by itself.

  // In the order in which the tenant numbers them.
  std::span<CardGrant> cards() { return {card_storage.data(), card_count}; }
  std::span<const CardGrant> cards() const { return {card_storage.data(), card_count}; }
  const CardGrant* Find(const Uuid& uuid) const;
  Status AddCard(const CardGrant& card);
};

// As the value of GrantPaths::outer: the tenant that HAMi's variables describe.
inline constexpr std::string_view kOuterEnvironment = "environment";

// The part of a grant that only the tenant sees. Relative paths start at the grant's folder.
struct GrantPaths {
  Path ledger;
  Path runtime;  // The runtime directory, in which the tenant has the folder Grant::name.
  Path outer;    // The grant that this one also counts against, if any.
  bool use_broker = false;

  bool operator==(const GrantPaths&) const = default;
};

using GrantText = Text<8192>;

// Leaves the paths out if `paths` is null.
GrantText FormatGrant(const Grant& grant, const GrantPaths* paths);

// Ignores the paths if `paths` is null. Errors name the line.
Status ParseGrant(std::string_view text, Grant& grant, GrantPaths* paths);

}  // namespace aliquot
