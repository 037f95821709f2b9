#pragma once

#include <functional>

#include "scheduler/options.h"

namespace aliquot::scheduler {

// Starts every part, calls `wait`, and stops them when that returns. Binds in progress finish.
// Throws std::runtime_error if a part cannot start.
void Serve(Options options, const std::function<void()>& wait);

}  // namespace aliquot::scheduler
