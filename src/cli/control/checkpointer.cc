#include "cli/control/checkpointer.h"

#include <fmt/core.h>

#include "cli/error.h"
#include "core/crash_point.h"

namespace aliquot::cli::control {
namespace {

using namespace cuda;

// The driver can notice that a process is ending a little before /proc shows it.
constexpr Nanos kEndingTime = kSecond;

bool EndsSoon(const Member& member) {
  for (const Nanos deadline = Now() + kEndingTime; member.IsPresent(); usleep(10'000)) {
    if (Now() > deadline) return false;
  }
  return true;
}

}  // namespace

const driver::CudaApi& StartCuda(Machine& machine) {
  unsetenv("CUDA_VISIBLE_DEVICES");
  return machine.cuda();
}

bool HasCheckpointCalls(const driver::CudaApi& cuda) {
  using driver::Has;
  return Has(cuda.cuCheckpointProcessGetState) && Has(cuda.cuCheckpointProcessLock) &&
         Has(cuda.cuCheckpointProcessCheckpoint) && Has(cuda.cuCheckpointProcessRestore) &&
         Has(cuda.cuCheckpointProcessUnlock);
}

Checkpointer::Checkpointer(Machine& machine) : machine_(machine), cuda_(StartCuda(machine)) {
  if (!HasCheckpointCalls(cuda_)) throw Error(kNoCheckpoints);
}

template <typename Call>
bool Checkpointer::Ask(const Member& member, const char* verb, Call call) const {
  if (!member.IsPresent()) return false;
  // The driver does its work in a thread of the process, and would wait for that without end.
  if (const auto facts = ReadProcess(member.pid); facts && facts->stopped) {
    throw Error(
        fmt::format("process {0} is stopped; continue it first (kill -CONT {0})", member.pid));
  }
  const CUresult result = call();
  if (result == CUDA_SUCCESS) return true;
  if (EndsSoon(member)) return false;
  machine_.Require(result, fmt::format("{} process {}", verb, member.pid));
  return false;
}

Phase Checkpointer::PhaseOf(const Member& member) const {
  CUprocessState state = CU_PROCESS_STATE_FAILED;
  const bool present = Ask(member, "get the state of", [&] {
    const CUresult result = cuda_.cuCheckpointProcessGetState(member.pid, &state);
    if (result == CUDA_ERROR_NOT_SUPPORTED) throw Error(kNoCheckpoints);
    return result;
  });
  if (!present) return Phase::kGone;
  if (state == CU_PROCESS_STATE_RUNNING) return Phase::kRunning;
  if (state == CU_PROCESS_STATE_LOCKED) return Phase::kLocked;
  return state == CU_PROCESS_STATE_CHECKPOINTED ? Phase::kCheckpointed : Phase::kFailed;
}

std::vector<Member> Checkpointer::Away(std::vector<Member> members) const {
  std::erase_if(members, [&](const Member& each) { return PhaseOf(each) != Phase::kCheckpointed; });
  return members;
}

bool Checkpointer::TryToLock(const Member& member, Nanos timeout) const {
  CUcheckpointLockArgs arguments{};
  // 0 would mean no timeout.
  arguments.timeoutMs = static_cast<unsigned>(std::max<Nanos>(timeout / kMillisecond, 1));
  bool timed_out = false;
  Ask(member, "lock", [&] {
    const CUresult result = cuda_.cuCheckpointProcessLock(member.pid, &arguments);
    timed_out = result == CUDA_ERROR_NOT_READY || result == CUDA_ERROR_TIMEOUT;
    return timed_out ? CUDA_SUCCESS : result;
  });
  CrashPoint("process-locked");
  return !timed_out;
}

void Checkpointer::Checkpoint(const Member& member) const {
  CUcheckpointCheckpointArgs arguments{};
  Ask(member, "checkpoint",
      [&] { return cuda_.cuCheckpointProcessCheckpoint(member.pid, &arguments); });
  CrashPoint("process-checkpointed");
}

void Checkpointer::Restore(const Member& member) const {
  CUcheckpointRestoreArgs arguments{};
  Ask(member, "restore", [&] { return cuda_.cuCheckpointProcessRestore(member.pid, &arguments); });
  CrashPoint("process-restored");
}

void Checkpointer::Unlock(const Member& member) const {
  CUcheckpointUnlockArgs arguments{};
  Ask(member, "unlock", [&] { return cuda_.cuCheckpointProcessUnlock(member.pid, &arguments); });
  CrashPoint("process-unlocked");
}

}  // namespace aliquot::cli::control
