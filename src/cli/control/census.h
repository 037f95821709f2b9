// The control commands speak of tenants in the words of src/census.
#pragma once

#include "census/usage.h"

namespace aliquot::cli::control {

using namespace aliquot::census;

}  // namespace aliquot::cli::control
