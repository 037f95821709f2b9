#include "census/affiliation.h"

#include <fmt/core.h>

#include <charconv>
#include <climits>

#include "census/totals.h"

namespace aliquot::census {
namespace {

struct Mount {
  std::string device;
  std::string root;   // The path within the file system. Both paths end in a slash.
  std::string point;  // Where the process sees it.
};

// The kernel writes a space as \040, and so on.
std::string TakePath(std::string_view& line) {
  std::string_view field = TakeUntil(line, ' ');
  std::string path(TakeUntil(field, '\\'));
  while (field.size() >= 3) {
    unsigned char byte = 0;
    const std::string_view digits = field.substr(0, 3);
    std::from_chars(digits.data(), digits.data() + digits.size(), byte, 8);
    field.remove_prefix(3);
    (path += static_cast<char>(byte)) += TakeUntil(field, '\\');
  }
  return path.ends_with('/') ? path : path + '/';
}

// "ID PARENT MAJOR:MINOR ROOT POINT ..."
std::vector<Mount> ReadMounts(const std::string& process) {
  const std::string text = ReadKernelFile(fmt::format("/proc/{}/mountinfo", process));
  std::vector<Mount> mounts;
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view line = TakeUntil(rest, '\n');
    TakeUntil(line, ' ');
    TakeUntil(line, ' ');
    mounts.push_back({std::string(TakeUntil(line, ' ')), TakePath(line), TakePath(line)});
  }
  return mounts;
}

}  // namespace

Affiliation::Affiliation(const Path& runtime, const Census& census)
    : runtime_(runtime), census_(census) {
  char resolved[PATH_MAX];
  if (realpath(runtime.c_str(), resolved) == nullptr) return;
  const std::string folder = std::string(resolved) + '/';
  size_t longest = 0;
  for (const Mount& mount : ReadMounts("self")) {
    if (!folder.starts_with(mount.point) || mount.point.size() < longest) continue;
    longest = mount.point.size();
    device_ = mount.device;
    root_ = mount.root + folder.substr(longest);
  }
}

const SeenTenant* Affiliation::Of(pid_t pid) const {
  const SeenTenant* inner = ByMounts(pid);
  if (inner == nullptr) inner = ByVariable(pid);
  if (inner == nullptr) return nullptr;
  // Anyone can make a tenant that claims to be nested in another's.
  const SeenTenant* outermost = census_.Chain(*inner).back();
  return outermost->owner == inner->owner ? outermost : nullptr;
}

const SeenTenant* Affiliation::WithHome(std::string_view path) const {
  const SeenTenant* seen = census_.Find(path.substr(0, path.find('/')));
  const Path home = seen != nullptr ? FindHome(runtime_, *seen) : Path();
  if (home.empty()) return nullptr;
  const std::string wanted = fmt::format("{}/", home.view().substr(runtime_.view().size() + 1));
  return path.starts_with(wanted) ? seen : nullptr;
}

const SeenTenant* Affiliation::ByMounts(pid_t pid) const {
  for (const Mount& mount : ReadMounts(std::to_string(pid))) {
    if (mount.device != device_ || !mount.root.starts_with(root_)) continue;
    if (const SeenTenant* seen = WithHome(mount.root.substr(root_.size()))) return seen;
  }
  return nullptr;
}

const SeenTenant* Affiliation::ByVariable(pid_t pid) const {
  const std::string variables = ReadKernelFile(fmt::format("/proc/{}/environ", pid));
  for (std::string_view rest = variables; !rest.empty();) {
    std::string_view value = TakeUntil(rest, '\0');
    if (TakeUntil(value, '=') != tenant::kGrantVariable) continue;
    const std::string_view folder = value.substr(0, value.rfind("/private/"));
    const SeenTenant* seen = WithHome(value.substr(folder.rfind('/') + 1));
    // The name of a pod's private folder is no secret.
    return seen != nullptr && !seen->pod && !seen->unreadable_pod ? seen : nullptr;
  }
  return nullptr;
}

bool HasJoinedLedger(pid_t pid) {
  return std::ranges::any_of(WritablyMappedFiles(pid),
                             [](const MappedFile& file) { return file.name == "ledger"; });
}

}  // namespace aliquot::census
