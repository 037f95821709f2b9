// Times as Kubernetes writes them: RFC 3339.
#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace aliquot::kube::api {

// In UTC, to the second.
std::string FormatTimestamp(std::chrono::system_clock::time_point time);

// Drops fractions of a second. Times that the clock cannot hold become its first or last.
std::optional<std::chrono::system_clock::time_point> ParseTimestamp(const std::string& text);

}  // namespace aliquot::kube::api
