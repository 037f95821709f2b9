#pragma once

#include "cli/control/census.h"

namespace aliquot::cli::control {

// The tables of `aliquot ps`: cards, tenants, and the processes that belong to no tenant.
std::string UsageTables(const Usage& usage);

}  // namespace aliquot::cli::control
