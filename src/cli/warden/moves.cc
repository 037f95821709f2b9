#include "cli/warden/moves.h"

#include "cli/control/checkpointer.h"
#include "cli/control/reach.h"
#include "cli/error.h"
#include "core/crash_point.h"
#include "program/printable.h"

namespace aliquot::cli::warden {
namespace {

using control::Controller;
using control::DeferredInterruptions;

constexpr useconds_t kGatePollMicroseconds = 2000;

void OpenGate(Controller& controller) {
  if (controller.grant().state == RunState::kPaused) controller.ChangeState(RunState::kRunning);
  controller.SetParked(false);
}

}  // namespace

tenant::Ledger::Threads PeekThreads(const tenant::Folder& folder, const Path& ledger) {
  const control::AsOwner as_owner(folder.path());
  tenant::Ledger::Threads threads;
  const Status read = tenant::Ledger::PeekThreads(ledger, threads);
  if (!read.ok()) throw Error(Printable(read.message()));
  return threads;
}

void Park(Machine& machine, Controller& controller, const DeferredInterruptions& signals) {
  const tenant::Folder folder(machine.runtime(), controller.name());
  try {
    controller.SetParked(true);
    CrashPoint("gate-closed");
    for (const Nanos deadline = Now() + kTimeToComeToRest;
         PeekThreads(folder, controller.ledger()).calling;) {
      signals.ThrowIfInterrupted();
      if (Now() > deadline)
        throw control::NotAtRest("one of its CUDA calls did not return within 10 s");
      usleep(kGatePollMicroseconds);
    }
    control::SwapOut(machine, controller, signals, kTimeToComeToRest);
  } catch (const Error&) {
    if (controller.grant().state != RunState::kSwapped) OpenGate(controller);
    throw;
  }
}

void Wake(Machine& machine, Controller& controller, const DeferredInterruptions& signals) {
  for (const pid_t lost :
       control::SwapIn(machine, controller, signals, control::IfShort::kRefuse).lost) {
    Say("the driver has given up on process " + std::to_string(lost) + " of " + controller.label());
  }
  CrashPoint("tenant-back");
  OpenGate(controller);
}

void FinishMove(Machine& machine, Controller& controller, const DeferredInterruptions& signals) {
  controller.Change(controller.grant());  // Its two copies may differ.
  if (!controller.grant().parked) return;
  if (controller.grant().state != RunState::kSwapped) return OpenGate(controller);
  control::SwapOut(machine, controller, signals, kTimeToComeToRest);
}

std::vector<control::Member> MembersAway(Machine& machine, const Controller& controller) {
  return control::Checkpointer(machine).Away(FindAllMembers(controller, controller.ReadNote()));
}

}  // namespace aliquot::cli::warden
