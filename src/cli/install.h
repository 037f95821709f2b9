// Where Aliquot's other files are: PREFIX/lib beside the PREFIX/bin of the running command.
#pragma once

#include <string>

namespace aliquot::cli {

// These are absolute, and may not exist.
std::string OwnExecutable();
std::string LibraryFile();
std::string SimulatorFolder();

}  // namespace aliquot::cli
