// `status` and `why` need libcurl, which this command must not. The program kubectl-aliquot beside
// it does their work.
#pragma once

#include "cli/command.h"

namespace aliquot::cli {

// Their arguments go to that program straight from `argv`, and are not for `line` to read.
void AddClusterCommands(CommandLine& line, char** argv);
bool IsClusterCommand(std::string_view word);

}  // namespace aliquot::cli
