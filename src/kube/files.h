// Reading a whole file, of a bounded size.
#pragma once

#include <cstdio>

#include "kube/value.h"

namespace aliquot::kube {

// All that a ConfigMap or a Secret can hold.
inline constexpr size_t kMaxMountedBytes = size_t{1} << 20U;

// The message names the file and the cause.
class Unreadable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// These throw Unreadable, also past `most` bytes, which is a whole number of MiB.
std::string ReadStream(std::FILE* stream, const std::string& name, size_t most);
std::string ReadFile(const std::string& path, size_t most);

// For a file that is read more than once: it refuses a pipe, which would block or come up empty.
std::string ReadPlainFile(const std::string& path, size_t most);

// "PATH:LINE: message".
std::string Located(const std::string& path, const BadInput& error);

}  // namespace aliquot::kube
