// Whether host memory can take what a swap moves into it.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

namespace aliquot::cli::control {

// Something that bounds how much more memory a process can have.
struct HostRoom {
  std::string name;  // For people. Processes under one bound get the same name.
  uint64_t bytes = 0;
};

// The machine's available memory, and each limit of the process's control groups. The driver keeps
// swapped memory in the process itself, so passing one of these would have the process killed.
// Throws an Error if it is in a group of its own that cannot be seen.
std::vector<HostRoom> HostRoomsOf(pid_t pid);

}  // namespace aliquot::cli::control
