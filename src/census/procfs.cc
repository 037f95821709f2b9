#include "census/procfs.h"

#include <fmt/core.h>
#include <sys/sysmacros.h>

#include <charconv>

namespace aliquot::census {
namespace {

uint64_t ToNumber(std::string_view text, int base = 10) {
  uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number, base);
  return number;
}

uint64_t InodeOf(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

// "START-END rw-s OFFSET MAJOR:MINOR INODE    PATH"
std::optional<MappedFile> ParseWritableMapping(std::string_view line) {
  TakeUntil(line, ' ');
  if (TakeUntil(line, ' ') != "rw-s") return std::nullopt;
  TakeUntil(line, ' ');
  const auto major = static_cast<unsigned>(ToNumber(TakeUntil(line, ':'), 16));
  const auto minor = static_cast<unsigned>(ToNumber(TakeUntil(line, ' '), 16));
  const uint64_t inode = ToNumber(TakeUntil(line, ' '));
  constexpr std::string_view kDeleted = " (deleted)";
  if (line.ends_with(kDeleted)) line.remove_suffix(kDeleted.size());
  return MappedFile{{makedev(major, minor), inode}, std::string(line.substr(line.rfind('/') + 1))};
}

}  // namespace

std::string ReadKernelFile(const std::string& path) {
  const tenant::Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  char buffer[16384];
  for (ssize_t size = 0; (size = read(file.get(), buffer, sizeof buffer)) > 0;) {
    text.append(buffer, static_cast<size_t>(size));
  }
  return text;
}

std::string_view FindField(std::string_view text, std::string_view key) {
  while (!text.empty()) {
    const std::string_view line = TakeUntil(text, '\n');
    if (line.starts_with(key)) return Trim(line.substr(key.size()));
  }
  return {};
}

std::optional<ProcessFacts> ReadProcess(pid_t pid) {
  const std::string status = ReadKernelFile(fmt::format("/proc/{}/status", pid));
  if (status.empty()) return std::nullopt;
  const std::string_view state = FindField(status, "State:");
  const std::string_view pids = FindField(status, "NSpid:");
  const size_t last_gap = pids.rfind('\t');
  const bool nested = last_gap != std::string_view::npos;
  return ProcessFacts{
      .parent = static_cast<pid_t>(ToNumber(FindField(status, "PPid:"))),
      .user = static_cast<uid_t>(ToNumber(FindField(status, "Uid:"))),
      .command = std::string(FindField(status, "Name:")),
      .stopped = state.starts_with('T') || state.starts_with('t'),
      .innermost_pid = nested ? static_cast<uint32_t>(ToNumber(pids.substr(last_gap + 1)))
                              : static_cast<uint32_t>(pid),
      .in_child_namespace = nested,
      .pid_namespace = InodeOf(fmt::format("/proc/{}/ns/pid", pid)),
  };
}

bool IsProcOurs() {
  const std::string status = ReadKernelFile("/proc/self/status");
  return ParseInteger(FindField(status, "Pid:")) == getpid() &&
         FindField(status, "NSpid:").find('\t') == std::string_view::npos;
}

uint64_t OwnPidNamespace() { return InodeOf("/proc/self/ns/pid"); }

std::vector<pid_t> ListProcesses() {
  std::vector<pid_t> pids;
  tenant::ForEachEntry(Path("/proc"), [&](std::string_view name) {
    if (const auto pid = ParseInteger(name)) pids.push_back(static_cast<pid_t>(*pid));
    return true;
  });
  return pids;
}

std::vector<MappedFile> WritablyMappedFiles(pid_t pid) {
  const std::string maps = ReadKernelFile(fmt::format("/proc/{}/maps", pid));
  std::vector<MappedFile> files;
  for (std::string_view rest = maps; !rest.empty();) {
    if (auto file = ParseWritableMapping(TakeUntil(rest, '\n'))) files.push_back(std::move(*file));
  }
  return files;
}

}  // namespace aliquot::census
