// What /proc says about other processes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tenant/files.h"

namespace aliquot::census {

struct ProcessFacts {
  pid_t parent = 0;
  uid_t user = 0;
  std::string command;
  bool stopped = false;        // By a signal or a debugger.
  uint32_t innermost_pid = 0;  // What the process itself gets from getpid.
  bool in_child_namespace = false;
  uint64_t pid_namespace = 0;  // 0 if we may not know.
};

// Empty if there is no such process, or we may not see it.
std::optional<ProcessFacts> ReadProcess(pid_t pid);

// Whether /proc numbers processes as our system calls do.
bool IsProcOurs();

// As in tenant::Record.
uint64_t OwnPidNamespace();

std::vector<pid_t> ListProcesses();

struct MappedFile {
  tenant::FileId id;
  std::string name;  // Without its folder.

  // On btrfs and overlayfs, stat and /proc report different devices for one file.
  bool SameAs(const MappedFile& other) const {
    return id == other.id || (id.inode == other.id.inode && name == other.name);
  }
};

// The files that a process can write through a shared mapping. Anyone can map a public file to
// read it, so only these say whose a file is.
std::vector<MappedFile> WritablyMappedFiles(pid_t pid);

// All of a small file of /proc or /sys, or nothing if it cannot be read.
std::string ReadKernelFile(const std::string& path);

// What follows `key` on the first line that starts with it, trimmed.
std::string_view FindField(std::string_view text, std::string_view key);

}  // namespace aliquot::census
