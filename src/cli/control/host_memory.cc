#include "cli/control/host_memory.h"

#include <fmt/core.h>

#include "cli/control/census.h"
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

void AddGroups(const GroupFiles& files, std::string_view group, std::vector<HostRoom>& rooms) {
  if (group == "/") group = {};
  while (true) {
    const auto read = [&](const char* name) {
      return ReadKernelFile(fmt::format("{}{}/{}", files.root, group, name));
    };
    if (const auto limit = ParseBytes(read(files.limit))) {
      const std::string statistics = read("memory.stat");
      const uint64_t cache = ParseBytes(FindField(statistics, files.active_cache)).value_or(0) +
                             ParseBytes(FindField(statistics, files.inactive_cache)).value_or(0);
      const uint64_t used = Excess(ParseBytes(read(files.usage)).value_or(0), cache);
      rooms.push_back(
          {fmt::format("the control group {}", group.empty() ? "/" : group), Excess(*limit, used)});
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
  const std::string groups = ReadKernelFile(fmt::format("/proc/{}/cgroup", pid));
  for (std::string_view rest = groups; !rest.empty();) {
    std::string_view line = TakeUntil(rest, '\n');  // "NUMBER:CONTROLLERS:GROUP"
    TakeUntil(line, ':');
    const std::string_view controllers = TakeUntil(line, ':');
    if (controllers.empty()) AddGroups(kVersion2, line, rooms);
    if (controllers == "memory") AddGroups(kVersion1, line, rooms);
  }
  return rooms;
}

}  // namespace aliquot::cli::control
