// Small helpers for paths and lists in variables.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace aliquot::cli {

std::string FolderOf(const std::string& path);
std::string FileNameOf(const std::string& path);

// The pieces between any of the `separators`, empty ones included. None for empty text.
std::vector<std::string> Split(std::string_view text, std::string_view separators);

}  // namespace aliquot::cli
