// Finding the name that was meant.
#pragma once

#include <span>

#include "placement/config.h"
#include "placement/pod.h"

namespace aliquot::placement {

// The one of `names` that takes the fewest edits to reach, ignoring case. There is at least one.
std::string_view Nearest(std::string_view word, std::span<const std::string_view> names);

// The one of `names` that `name` is a slip of the pen for. Empty if it is one of them itself, or is
// like none.
std::string MeantBy(std::string_view name, const std::vector<std::string>& names);

// "must be a, b or c", and which of those `word` is a slip of the pen for, if any.
std::string NoneOf(std::string_view word, std::span<const std::string_view> valid);

// The resource of ours that `name` is a slip of the pen for, or empty.
std::string ResourceMeantBy(std::string_view name, const Vendor& vendor);

// A warning for each of the first few annotations that are nearly, but not quite, one of `names`.
std::vector<std::string> MisspeltAnnotations(const StringMap& annotations,
                                             const std::vector<std::string>& names);

// The same for a pod's annotations, and a warning for each value that is passed over unread.
std::vector<std::string> DoubtfulAnnotations(const Pod& pod, const Vendor& vendor);

// The annotations that a pod's owner may write.
std::vector<std::string> OwnersAnnotations(const Vendor& vendor);

}  // namespace aliquot::placement
