#include "agent/parking/wardens.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <filesystem>

#include "agent/cards/nvml.h"
#include "agent/log.h"
#include "program/environment.h"
#include "tenant/folder.h"

namespace aliquot::agent {
namespace {

constexpr Nanos kLookInterval = kSecond;
constexpr Nanos kLongestRestartDelay = 16 * kSecond;

}  // namespace

bool Wardens::HasSwappablePod() const {
  const Path runtime(options_.runtime_dir);
  bool found = false;
  tenant::ForEachTenant(runtime, [&](std::string_view name) {
    const tenant::Folder folder(runtime, name);
    Grant grant;
    found = found || (tenant::ReadGrant(folder.public_grant(), grant, nullptr).ok() &&
                      grant.swappable && folder.BelongsToPod());
  });
  return found;
}

pid_t Wardens::Spawn() const {
  std::vector<std::string> words = {
      std::filesystem::read_symlink("/proc/self/exe").parent_path() / "aliquot", "warden", "--pods",
      fmt::format("--min-residency={}", options_.min_residency_seconds)};
  if (!options_.simulate.empty()) {
    words.push_back("--simulate=" + options_.simulate);
  } else {
    const auto find = [&](const char* name) {
      return cards::LibraryFiles(options_.driver_roots, name).front();
    };
    words.push_back(fmt::format("--driver-libraries={}:{}", find(driver::kCudaLibrary),
                                find(driver::kNvmlLibrary)));
  }
  const std::vector<char*> arguments = ExecList(words);

  std::string runtime = "ALIQUOT_RUNTIME_DIR=" + options_.runtime_dir;
  std::vector<char*> variables = {runtime.data()};  // The first of two counts.
  for (char** variable = environ; *variable != nullptr; ++variable) variables.push_back(*variable);
  variables.push_back(nullptr);

  const pid_t child = fork();
  if (child != 0) return child;
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  close_range(STDERR_FILENO + 1, ~0U, 0);
  execve(arguments.front(), arguments.data(), variables.data());
  _exit(127);
}

Status Wardens::Run(const StopSignal& stop) {
  tenant::ChangeWatch runtime;
  pid_t child = -1;
  bool may_be_needed = false;
  Nanos restart_delay = 0;
  Nanos started_at = 0;
  do {
    int status = 0;
    if (child > 0 && waitpid(child, &status, WNOHANG) == child) {
      child = -1;
      if (status != 0) {
        Log(WIFSIGNALED(status) ? fmt::format("the wardens ended by signal {}", WTERMSIG(status))
                                : fmt::format("the wardens ended with {}", WEXITSTATUS(status)));
      }
      restart_delay =
          status == 0 ? 0 : std::clamp(2 * restart_delay, kSecond, kLongestRestartDelay);
    }
    may_be_needed |= runtime.Changed(Path(options_.runtime_dir));
    if (child > 0 || !may_be_needed || Now() - started_at < restart_delay) continue;
    may_be_needed = HasSwappablePod();
    if (!may_be_needed) continue;
    child = Spawn();
    started_at = Now();
  } while (!stop.Wait(kLookInterval));
  // It first finishes the move that it is making.
  if (child > 0 && kill(child, SIGTERM) == 0) waitpid(child, nullptr, 0);
  return {};
}

}  // namespace aliquot::agent
