#pragma once

#include <variant>

#include "agent/options.h"

namespace aliquot::agent {

// Reads the flags, their variables and the files that they name. Gives an exit status instead if
// it has printed help or a mistake in the flags. Throws std::runtime_error for a wrong setting.
std::variant<AgentOptions, int> ReadCommandLine(int argc, char** argv);

}  // namespace aliquot::agent
