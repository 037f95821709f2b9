// `status`, `why` and `set pod/NAME` need libcurl, which this command must not. The program
// kubectl-aliquot beside it does their work.
#pragma once

#include <optional>
#include <span>

#include "cli/command.h"

namespace aliquot::cli {

// Their arguments go to that program straight from `argv`, and are not for `line` to read.
void AddClusterCommands(CommandLine& line, char** argv);

// Takes all of main's arguments. Returns none for another command, and an exit status if the
// program cannot be run.
std::optional<int> HandOverIfForCluster(std::span<char*> arguments);

}  // namespace aliquot::cli
