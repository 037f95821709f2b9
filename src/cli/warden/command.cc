#include "cli/warden/command.h"

#include <dlfcn.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <future>

#include "cli/control/checkpointer.h"
#include "cli/control/names.h"
#include "cli/control/self.h"
#include "cli/install.h"
#include "cli/paths.h"
#include "cli/quantities.h"
#include "cli/run/descriptors.h"
#include "cli/tenants.h"
#include "cli/warden/warden.h"
#include "core/crash_point.h"
#include "program/environment.h"

namespace aliquot::cli::warden {
namespace {

using control::DeferredInterruptions;

constexpr const char* kProcessName = "aliquot-warden";
constexpr useconds_t kRestartMicroseconds = 500'000;
constexpr useconds_t kPodPollMicroseconds = 250'000;

// Before any thread starts, and so that the first parking need not wait for it.
void StartDriver(Machine& machine, const Command::Value& libraries) {
  // The loader then knows them by their usual names.
  for (const std::string& file : Split(libraries.value_or(""), ":")) {
    if (dlopen(file.c_str(), RTLD_NOW) == nullptr) Say(dlerror());
  }
  machine.nvml();
  control::StartCuda(machine);
}

void Attend(Machine& machine, const std::string& name, const Orders& orders,
            const DeferredInterruptions& signals) try {
  Warden(machine, name, orders, signals).Run();
} catch (const AlreadyAttended& remark) {
  Say(remark.what());
}

// One thread for each swappable container, until none is left.
void AttendPods(Machine& machine, const Orders& orders, const DeferredInterruptions& signals) {
  std::map<std::string, std::future<void>> wardens;
  tenant::ChangeWatch runtime;
  do {
    const size_t ended = std::erase_if(wardens, [](const auto& entry) {
      return entry.second.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    if (ended != 0) usleep(kRestartMicroseconds);
    if (!runtime.Changed(machine.runtime()) && ended == 0) continue;
    for (const Tenant& tenant : ListTenants(machine.runtime())) {
      if (!tenant.grant.swappable || !tenant.folder.BelongsToPod()) continue;
      if (wardens.contains(tenant.name)) continue;
      wardens[tenant.name] = std::async(std::launch::async, [&, name = tenant.name] {
        try {
          Attend(machine, name, orders, signals);
        } catch (const Error& error) {
          Say(error.what());
        }
      });
    }
  } while (!wardens.empty() && usleep(kPodPollMicroseconds) == 0 && !signals.Interrupted());
}

[[noreturn]] void KeepAttended(const tenant::Folder& folder,
                               const std::vector<std::string>& words) {
  const std::vector<char*> arguments = ExecList(words);
  do {
    const pid_t warden = fork();
    if (warden == 0) {
      execv(arguments.front(), arguments.data());
      _exit(1);
    }
    int status = 1;
    if (warden > 0 && waitpid(warden, &status, 0) == warden && status == 0) break;
    unsetenv("ALIQUOT_CRASH_AT");
    usleep(kRestartMicroseconds);
  } while (folder.HasMembers());
  _exit(0);
}

}  // namespace

const Command::Value& AddResidencyOption(Command& command) {
  return command.Option("--min-residency", "SECONDS",
                        "How long it stays on the card before it can be parked (default 10)");
}

Nanos ParseResidency(const Command::Value& value) {
  if (!value) return parking::kDefaultMinResidency;
  constexpr double kMost = static_cast<double>(parking::kLongestMinResidency) / kSecond;
  return static_cast<Nanos>(ParseNumber("--min-residency", *value, 0, kMost) * kSecond);
}

void StartDetached(Machine& machine, const std::string& name, const Command::Value& residency) {
  std::vector<std::string> words = {OwnExecutable(), "warden", name};
  if (residency) words.insert(words.end(), {"--min-residency", *residency});
  if (machine.simulation() != nullptr) {
    words.insert(words.end(), {"--simulate", Variable(kSimulatedCardsVariable)});
  }
  const pid_t child = fork();
  if (child < 0) throw Error::FromErrno("cannot start a warden");
  if (child > 0) {
    int status = 0;
    if (waitpid(child, &status, 0) == child && status != 0) throw Error("cannot start a warden");
    return;
  }
  setsid();
  if (const pid_t grandchild = fork(); grandchild != 0) _exit(grandchild > 0 ? 0 : 1);
  prctl(PR_SET_NAME, kProcessName);
  setenv("ALIQUOT_RUNTIME_DIR", machine.runtime().c_str(), 1);
  [[maybe_unused]] const int moved = chdir("/");
  CloseAllBut({});
  for (int standard = STDIN_FILENO; standard <= STDERR_FILENO; ++standard)
    open("/dev/null", O_RDWR);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  signal(SIGCHLD, SIG_DFL);
  KeepAttended(tenant::Folder(machine.runtime(), name), words);
}

void AddCommand(CommandLine& line) {
  Command& command =
      line.Add("warden", "Park and wake a swappable tenant; `run` starts this itself");
  const auto& name = command.Tenant("NAME", "The tenant", false);
  const auto& pods = command.Flag("--pods", "Attend all swappable pods, as the agent has it do");
  const auto& residency = AddResidencyOption(command);
  const auto& libraries = command.Option("--driver-libraries", "FILE:FILE",
                                         "CUDA and NVML, if the loader does not find them");
  command.OnRun([&](Machine& machine) {
    if (name.has_value() == pods) throw Error("expected either a tenant's name or --pods");
    if (control::IsInsideTenant(machine)) throw Error(control::kSeesOnlyASlice);
    const Orders orders = {.min_residency = ParseResidency(residency), .keeps_watch = pods};
    prctl(PR_SET_NAME, kProcessName);
    ArmCrashPoint(getenv("ALIQUOT_CRASH_AT"));
    const DeferredInterruptions signals;
    StartDriver(machine, libraries);
    if (pods) {
      AttendPods(machine, orders, signals);
    } else {
      Attend(machine, control::ResolveTenants(machine.runtime(), *name).front(), orders, signals);
    }
    return 0;
  });
}

}  // namespace aliquot::cli::warden
