#include "cli/control/host_memory.h"

#include <fmt/core.h>

#include "cli/control/census.h"
#include "cli/error.h"
#include "core/size.h"

namespace aliquot::cli::control {
namespace {

struct GroupFiles {
  const char* root;
  const char* limit;
  const char* usage;
  const char* active_cache;
  const char* inactive_cache;
};

constexpr GroupFiles kVersion1 = {"/sys/fs/cgroup/memory", "memory.limit_in_bytes",
                                  "memory.usage_in_bytes", "total_active_file ",
                                  "total_inactive_file "};
constexpr GroupFiles kVersion2 = {"/sys/fs/cgroup", "memory.max", "memory.current", "active_file ",
                                  "inactive_file "};

// Empty for "max", and for the huge number by which version 1 says the same.
std::optional<uint64_t> ParseBytes(std::string_view text) { return ParseSize(Trim(text), 1); }

struct Group {
  const GroupFiles* files = nullptr;
  std::string path;  // Without a slash at its end.
};

// The one that limits its memory.
Group GroupOf(const std::string& process) {
  Group group;
  const std::string groups = ReadKernelFile(process + "/cgroup");
  for (std::string_view rest = groups; !rest.empty() && group.files != &kVersion1;) {
    std::string_view line = TakeUntil(rest, '\n');  // "NUMBER:CONTROLLERS:GROUP"
    TakeUntil(line, ':');
    const std::string controllers = fmt::format(",{},", TakeUntil(line, ':'));
    if (controllers != ",," && controllers.find(",memory,") == std::string::npos) continue;
    group = {controllers == ",," ? &kVersion2 : &kVersion1, std::string(line == "/" ? "" : line)};
  }
  return group;
}

bool Lists(const std::string& folder, pid_t pid) {
  const std::string members = '\n' + ReadKernelFile(folder + "/cgroup.procs");
  return members.find(fmt::format("\n{}\n", pid)) != std::string::npos;
}

// `top` is where the hierarchy is seen, and `name` is what its top is called.
void AddGroups(const GroupFiles& files, const std::string& top, std::string_view name,
               std::string_view group, std::vector<HostRoom>& rooms) {
  while (true) {
    const auto read = [&](const char* file) {
      return ReadKernelFile(fmt::format("{}{}/{}", top, group, file));
    };
    if (const auto limit = ParseBytes(read(files.limit))) {
      const std::string statistics = read("memory.stat");
      const uint64_t cache = ParseBytes(FindField(statistics, files.active_cache)).value_or(0) +
                             ParseBytes(FindField(statistics, files.inactive_cache)).value_or(0);
      const uint64_t used = Excess(ParseBytes(read(files.usage)).value_or(0), cache);
      rooms.push_back({fmt::format("the control group {}", group.empty() ? name : group),
                       Excess(*limit, used)});
    }
    const size_t slash = group.rfind('/');
    if (slash == std::string_view::npos) return;
    group = group.substr(0, slash);
  }
}

}  // namespace

std::vector<HostRoom> HostRoomsOf(pid_t pid) {
  std::vector<HostRoom> rooms;
  const std::string machine = ReadKernelFile("/proc/meminfo");
  if (const auto available = ParseSize(FindField(machine, "MemAvailable:"))) {
    rooms.push_back({"this machine", *available});
  }
  const std::string process = fmt::format("/proc/{}", pid);
  const Group group = GroupOf(process);
  if (group.files == nullptr) return rooms;

  // A container sees only its own part of the hierarchy. From one, the host's is reached through
  // the first process, and else the process's own part through the process.
  for (const std::string view : {"", "/proc/1/root"}) {
    if (!Lists(view + group.files->root + group.path, pid)) continue;
    AddGroups(*group.files, view + group.files->root, "/", group.path, rooms);
    return rooms;
  }
  if (const std::string own = process + "/root" + group.files->root; Lists(own, pid)) {
    AddGroups(*group.files, own, group.path.empty() ? "/" : group.path, "", rooms);
  } else if (group.path == GroupOf("/proc/self").path) {
    AddGroups(*group.files, group.files->root, "/", group.path, rooms);
  } else if (!ReadKernelFile(process + "/maps").empty()) {
    throw Error(fmt::format("the memory limit of process {} cannot be read from here", pid));
  }
  return rooms;
}

}  // namespace aliquot::cli::control
