// The limits that HAMi's environment variables describe (docs/environment.md).
#pragma once

#include "core/grant.h"

namespace aliquot::tenant {

// Lists those of a container's variables that only repeat its grant as it was at the start, as
// NAME=VALUE,NAME=VALUE. They would otherwise keep the grant from growing.
inline constexpr const char* kCopiesVariable = "ALIQUOT_COPIED";

struct EnvironmentLimits {
  struct Card {
    uint64_t memory_bytes = 0;  // 0: not set.
    int compute = 0;            // 0: not set.
  };

  Card every_card;
  std::array<Card, kMaxCards> by_index;
  std::optional<Policy> policy;
  std::optional<int> priority;
  Path shared_cache;
  Path host_procfs;
  bool use_broker = false;

  // Whether the variables ask for a tenant at all.
  bool any() const;
  bool any_by_index() const;

  // The indexed variables win over the general ones.
  Card ForCard(size_t index) const;
};

// Reads the variables, with /overrideEnv taking precedence. A value that cannot be understood is an
// error: it was meant as a limit.
Status ReadEnvironmentLimits(EnvironmentLimits& limits);

// The same from the text of an override file and a null-terminated list of "NAME=VALUE", of
// which those in `copies` are passed over.
Status ParseEnvironmentLimits(std::string_view overrides, const char* const* environment,
                              EnvironmentLimits& limits, std::string_view copies = {});

// Where the processes that share these variables keep their ledger. Creates it if it is missing.
Status PrepareEnvironmentLedger(const EnvironmentLimits& limits, Path& ledger);

}  // namespace aliquot::tenant
