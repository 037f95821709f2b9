#include "agent/plugin/pod_processes.h"

#include <algorithm>
#include <fstream>

#include "tenant/board.h"
#include "tenant/folder.h"

namespace aliquot::agent::plugin {
namespace {

// Null if it is in none of them.
const std::string* PodOf(const std::string& pid, const std::set<std::string>& uids) {
  std::string cgroups;
  std::getline(std::ifstream("/proc/" + pid + "/cgroup"), cgroups, '\0');
  std::ranges::replace(cgroups, '_', '-');  // As systemd writes a UID's dashes.
  for (const std::string& uid : uids) {
    if (cgroups.find("pod" + uid) != std::string::npos) return &uid;
  }
  return nullptr;
}

}  // namespace

std::set<std::string> PodsWithProcesses(const std::set<std::string>& uids) {
  std::set<std::string> found;
  tenant::ForEachEntry(Path("/proc"), [&](std::string_view name) {
    const std::string* uid = ParseInteger(name) ? PodOf(std::string(name), uids) : nullptr;
    if (uid != nullptr) found.insert(*uid);
    return found.size() < uids.size();
  });
  return found;
}

bool IsProcessOfPod(unsigned pid, const std::set<std::string>& uids, const std::string& runtime) {
  bool found = PodOf(std::to_string(pid), uids) != nullptr;
  tenant::ForEachTenant(Path(runtime), [&](std::string_view name) {
    const tenant::Folder folder(Path(runtime), name);
    if (found || !folder.BelongsToPod()) return;
    tenant::ForEachRecord(folder.board(), nullptr, [&](auto, auto&, const tenant::Record& record) {
      found |= record.driver_pid == pid;
    });
  });
  return found;
}

}  // namespace aliquot::agent::plugin
