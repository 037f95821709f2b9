// How `ps`, `top` and the other control commands write things for people.
#pragma once

#include "cli/control/census.h"

namespace aliquot::cli::control {

// "1 process", "2 processes".
std::string Processes(size_t count);

// "1.5 GiB / 4 GiB", with "-" for no limit.
std::string MemoryOfGrant(const SliceUse& slice);

// "29% / 30%", with "-" for no share.
std::string ComputeOfGrant(const SliceUse& slice);

// The tiers of the slice's processes, each once, or "-" if it has none.
std::string IdentityTiers(const SliceUse& slice);

// Indented by how deeply the tenant is nested.
std::string IndentedName(const TenantUse& tenant);

}  // namespace aliquot::cli::control
