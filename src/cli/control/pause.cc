#include <fmt/format.h>

#include "cli/control/commands.h"
#include "cli/control/names.h"
#include "cli/control/options.h"
#include "cli/control/swap.h"
#include "cli/error.h"
#include "cli/quantities.h"
#include "core/crash_point.h"
#include "parking/standing.h"

namespace aliquot::cli::control {
namespace {

constexpr Nanos kDefaultTimeout = 10 * kSecond;
constexpr const char* kNameHelp = "The tenant, or [NAMESPACE/]POD, or NAMESPACE/POD/CONTAINER";

// Runs `action` with signals held, and reports its failure before a signal can end the command.
template <typename Action>
int Uninterrupted(Action action) {
  ArmCrashPoint(getenv("ALIQUOT_CRASH_AT"));
  const DeferredInterruptions signals;
  try {
    action(signals);
    return 0;
  } catch (const Error& error) {
    Say(error.what());
    return 1;
  }
}

// One container that fails does not keep the pod's others from their turn.
template <typename Action>
int ControlEach(Machine& machine, const std::string& wanted, Action action) {
  int status = 0;
  for (const std::string& name : ResolveTenants(machine.runtime(), wanted)) {
    try {
      Controller controller(machine.runtime(), name);
      status = std::max(status, action(controller));
    } catch (const Error& error) {
      Say(error.what());
      status = 1;
    }
  }
  return status;
}

double SecondsSince(Nanos start) { return static_cast<double>(Now() - start) / kSecond; }

// Takes a parked tenant out of its warden's hands: it is now as the command has left it.
void Unpark(Machine& machine, Controller& controller) {
  if (!controller.grant().parked) return;
  controller.SetParked(false);
  parking::Ring(tenant::Folder(machine.runtime(), controller.name()));
}

int Pause(Machine& machine, Controller& controller) {
  if (controller.grant().state == RunState::kSwapped) {
    Print(controller.label() + " is already paused and swapped\n");
  } else {
    controller.ChangeState(RunState::kPaused);
    Print(controller.label() + " is paused, and keeps its memory\n");
  }
  Unpark(machine, controller);
  return 0;
}

int PauseAndSwap(Machine& machine, Controller& controller, Nanos timeout) {
  return Uninterrupted([&](const DeferredInterruptions& signals) {
    const Nanos start = Now();
    const uint64_t bytes = SwapOut(machine, controller, signals, timeout);
    Unpark(machine, controller);
    Print(fmt::format("{} is swapped: {} moved to host memory in {:.1f} s\n", controller.label(),
                      SizeText(bytes), SecondsSince(start)));
  });
}

std::string Resumed(const Controller& controller) {
  const auto outer = controller.OuterIn(RunState::kPaused);
  return controller.label() + (outer ? " will run once " + *outer + " is resumed" : " is running");
}

int Resume(Machine& machine, Controller& controller) {
  if (controller.grant().state != RunState::kSwapped) {
    // Even for a running tenant: this also finishes a change that a killed command left half made.
    controller.ChangeState(RunState::kRunning);
    Unpark(machine, controller);
    Print(Resumed(controller) + '\n');
    return 0;
  }
  return Uninterrupted([&](const DeferredInterruptions& signals) {
    const Nanos start = Now();
    const SwappedIn back = SwapIn(machine, controller, signals, IfShort::kHaveOthersParked);
    Unpark(machine, controller);
    Print(fmt::format("{}: {} brought back in {:.1f} s\n", Resumed(controller),
                      SizeText(back.bytes), SecondsSince(start)));
    if (back.lost.empty()) return;
    throw Error(fmt::format("the driver has given up on process {}, which can only be ended",
                            fmt::join(back.lost, " and process ")));
  });
}

}  // namespace

void AddPause(CommandLine& line) {
  Command& pause = line.Add("pause", "Make a tenant's launches and allocations wait");
  const auto& name = pause.Tenant("NAME", kNameHelp);
  const auto& swap = pause.Flag("--swap", "Free the card too, by moving its memory to the host");
  const auto& timeout =
      pause.Option("--timeout", "SECONDS", "How long --swap waits for work in flight (default 10)");
  pause.OnRun([&](Machine& machine) {
    if (timeout && !swap) throw Error("--timeout is only for --swap");
    const Nanos patience = ParseSeconds("--timeout", timeout, kDefaultTimeout);
    return ControlEach(machine, *name, [&](Controller& controller) {
      return swap ? PauseAndSwap(machine, controller, patience) : Pause(machine, controller);
    });
  });
}

void AddResume(CommandLine& line) {
  Command& resume = line.Add("resume", "Let a paused or swapped tenant run again");
  const auto& name = resume.Tenant("NAME", kNameHelp);
  resume.OnRun([&](Machine& machine) {
    return ControlEach(machine, *name,
                       [&](Controller& controller) { return Resume(machine, controller); });
  });
}

}  // namespace aliquot::cli::control
