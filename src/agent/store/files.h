// Files that must outlast a power cut. Each function throws std::runtime_error, naming the path.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "core/status.h"

namespace aliquot::agent::store {

void Check(const Status& status);

std::string ReadWhole(const std::string& path);

// After a crash the path has its old contents or the new.
void WriteDurably(const std::string& path, std::string_view contents, mode_t mode);

// Creates the folder and its parents if they are missing, and removes abandoned drafts in it.
void PrepareFolder(const std::string& path);

std::vector<std::string> NamesIn(const std::string& folder);

}  // namespace aliquot::agent::store
