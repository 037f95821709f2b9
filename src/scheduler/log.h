#pragma once

#include "program/log.h"

namespace aliquot::scheduler {

inline void Log(std::string_view line) { LogAs("aliquot-scheduler", line); }

}  // namespace aliquot::scheduler
