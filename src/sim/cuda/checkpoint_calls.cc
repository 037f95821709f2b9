// Entry points that stop another process and move its memory off the cards and back.
#include <unistd.h>

#include "sim/cuda/process.h"
#include "sim/procfs.h"

namespace aliquot::cuda {

using namespace sim;

namespace {

struct Target {
  Machine& machine;
  MemberId caller;
  MemberId id;
  Slot& slot;
};

Target FindTarget(int pid) {
  Process& caller = Process::Joined();
  Machine& machine = caller.machine;
  Require(machine.settings().checkpoints, CUDA_ERROR_NOT_SUPPORTED);
  Require(pid > 0);
  const ProcessKey as_neighbour = {caller.slot().pid_namespace, static_cast<uint32_t>(pid)};
  const ProcessKey as_descendant = KeyOf(static_cast<uint32_t>(pid));
  for (const ProcessKey& key : {as_neighbour, as_descendant}) {
    for (unsigned index = 0; index < machine.slots_in_use(); ++index) {
      Slot& slot = machine.slot(index);
      if (!machine.IsAlive(index) || !slot.initialised ||
          ProcessKey{slot.pid_namespace, slot.local_pid} != key) {
        continue;
      }
      Require(geteuid() == 0 || geteuid() == slot.user, CUDA_ERROR_NOT_PERMITTED);
      return {machine, caller.id, slot.id, slot};
    }
  }
  throw Failure{CUDA_ERROR_NOT_INITIALIZED};
}

void Change(const Target& target, Phase from, Phase to) {
  Require(target.slot.phase.compare_exchange_strong(from, to), CUDA_ERROR_ILLEGAL_STATE);
}

bool IsAtRest(const Target& target) {
  if (target.slot.in_call || target.slot.has_waiting_work) return false;
  Timeline timeline;
  for (unsigned card = 0; card < target.machine.settings().cards; ++card) {
    target.machine.Settle(card, timeline);
    if (target.machine.card(card).work_ends[SlotOf(target.id)] > timeline.now.service) return false;
  }
  return true;
}

// The target's new calls already wait, for as long as the caller is its locker and alive.
void Lock(const Target& target, Nanos deadline) {
  while (!IsAtRest(target)) {
    Require(target.machine.IsMember(target.id), CUDA_ERROR_NOT_INITIALIZED);
    Require(Now() < deadline, CUDA_ERROR_NOT_READY);
    SleepPrecisely(kMillisecond);
  }
  Change(target, Phase::kRunning, Phase::kLocked);
}

}  // namespace

CUresult cuCheckpointProcessGetState(int pid, CUprocessState* state) {
  return Catch([&] {
    const Phase phase = FindTarget(pid).slot.phase;
    NotNull(state) = phase == Phase::kRunning  ? CU_PROCESS_STATE_RUNNING
                     : phase == Phase::kLocked ? CU_PROCESS_STATE_LOCKED
                                               : CU_PROCESS_STATE_CHECKPOINTED;
  });
}

CUresult cuCheckpointProcessLock(int pid, CUcheckpointLockArgs* arguments) {
  return Catch([&] {
    const Target target = FindTarget(pid);
    const Nanos timeout = arguments != nullptr ? arguments->timeoutMs * kMillisecond : 0;
    MemberId locker = target.slot.locker;
    Require(target.slot.phase == Phase::kRunning &&
                (locker == 0 || !target.machine.IsMember(locker)) &&
                target.slot.locker.compare_exchange_strong(locker, target.caller),
            CUDA_ERROR_ILLEGAL_STATE);
    const CUresult result = Catch([&] { Lock(target, timeout != 0 ? Now() + timeout : kNever); });
    locker = target.caller;
    target.slot.locker.compare_exchange_strong(locker, 0);
    return result;
  });
}

CUresult cuCheckpointProcessCheckpoint(int pid, CUcheckpointCheckpointArgs* /*arguments*/) {
  return Catch([&] {
    const Target target = FindTarget(pid);
    Require(target.slot.phase == Phase::kLocked, CUDA_ERROR_ILLEGAL_STATE);
    Require(target.slot.unmovable == 0, CUDA_ERROR_NOT_SUPPORTED);
    Change(target, Phase::kLocked, Phase::kCheckpointed);
  });
}

CUresult cuCheckpointProcessRestore(int pid, CUcheckpointRestoreArgs* /*arguments*/) {
  return Catch([&] {
    const Target target = FindTarget(pid);
    Require(target.slot.phase == Phase::kCheckpointed, CUDA_ERROR_ILLEGAL_STATE);
    Require(!target.slot.restore_failed, CUDA_ERROR_UNKNOWN);
    std::vector<uint64_t> bytes(target.machine.settings().cards);
    for (unsigned card = 0; card < bytes.size(); ++card) {
      bytes[card] = target.machine.card(card).holdings[SlotOf(target.id)].listed;
    }
    const bool fits = target.machine.Admit(target.caller, bytes, [&] {
      Phase checkpointed = Phase::kCheckpointed;
      target.slot.phase.compare_exchange_strong(checkpointed, Phase::kLocked);
    });
    target.slot.restore_failed = !fits;
    Require(fits, CUDA_ERROR_OUT_OF_MEMORY);
  });
}

CUresult cuCheckpointProcessUnlock(int pid, CUcheckpointUnlockArgs* /*arguments*/) {
  return Catch([&] { Change(FindTarget(pid), Phase::kLocked, Phase::kRunning); });
}

}  // namespace aliquot::cuda
