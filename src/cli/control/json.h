// What `-o json` prints (docs/control.md). Later releases only add fields to a version.
#pragma once

#include "cli/control/census.h"
#include "cli/control/findings.h"

namespace aliquot::cli::control {

std::string ToJson(const Usage& usage);
std::string ToJson(const Findings& findings);

}  // namespace aliquot::cli::control
