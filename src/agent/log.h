#pragma once

#include "program/log.h"

namespace aliquot::agent {

inline void Log(std::string_view line) { LogAs("aliquot-agent", line); }

}  // namespace aliquot::agent
