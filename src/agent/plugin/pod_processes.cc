#include "agent/plugin/pod_processes.h"

#include <algorithm>
#include <fstream>

#include "tenant/board.h"
#include "tenant/pod_tag.h"

namespace aliquot::agent::plugin {
namespace {

// Null if it is in none of them.
const std::string* PodOf(const std::string& pid, const std::set<std::string>& uids) {
  std::string cgroups;
  std::getline(std::ifstream("/proc/" + pid + "/cgroup"), cgroups, '\0');
  std::ranges::replace(cgroups, '_', '-');  // As systemd writes a UID's dashes.
  constexpr std::string_view kMark = "pod";
  constexpr size_t kUidLength = 36;
  for (size_t at = cgroups.find(kMark); at != std::string::npos; at = cgroups.find(kMark, at + 1)) {
    const auto found = uids.find(cgroups.substr(at + kMark.size(), kUidLength));
    if (found != uids.end()) return &*found;
  }
  return nullptr;
}

std::map<unsigned, std::string> PodsByBoards(const std::string& runtime) {
  std::map<unsigned, std::string> uids;
  tenant::ForEachTenant(Path(runtime), [&](std::string_view name) {
    const tenant::Folder folder(Path(runtime), name);
    tenant::PodTag tag;
    if (!ReadPodTag(folder, tag).ok()) return;
    tenant::ForEachRecord(folder.board(), nullptr, [&](auto, auto&, const tenant::Record& record) {
      uids[record.driver_pid] = tag.uid.view();
    });
  });
  return uids;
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

IsProcessOfPod::IsProcessOfPod(Pods pods, std::string runtime)
    : pods_(std::move(pods)), runtime_(std::move(runtime)) {}

bool IsProcessOfPod::operator()(unsigned pid) {
  if (Now() >= probe_ends_) {
    probe_ends_ = Now() + kSecond;
    booked_ = pods_();
    on_boards_.reset();
    found_before_ = std::exchange(found_, {});
  }
  if (!booked_) return true;
  const std::set<std::string>& booked = *booked_;
  const std::string uid = FindPod(pid, booked);
  if (!booked.contains(uid)) return false;
  found_[pid] = uid;
  return true;
}

std::string IsProcessOfPod::FindPod(unsigned pid, const std::set<std::string>& booked) {
  if (const auto known = found_before_.find(pid); known != found_before_.end())
    return known->second;
  if (const std::string* uid = PodOf(std::to_string(pid), booked)) return *uid;
  if (!on_boards_) on_boards_ = PodsByBoards(runtime_);
  return (*on_boards_)[pid];
}

}  // namespace aliquot::agent::plugin
