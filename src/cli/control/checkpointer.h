// The driver's checkpoint calls, on the members of a tenant. A member that ends meanwhile is no
// failure: it has nothing left on the card. Any other failure is an Error.
#pragma once

#include "cli/control/members.h"
#include "cli/machine.h"

namespace aliquot::cli::control {

enum class Phase { kRunning, kLocked, kCheckpointed, kFailed, kGone };

inline constexpr const char* kNoCheckpoints =
    "this driver or card cannot checkpoint processes, which takes driver 570 or later";

bool HasCheckpointCalls(const driver::CudaApi& cuda);

// Without a context, and with all cards, whichever the caller has chosen for its own programs.
const driver::CudaApi& StartCuda(Machine& machine);

class Checkpointer {
 public:
  // Starts CUDA, without a context.
  explicit Checkpointer(Machine& machine);

  Phase PhaseOf(const Member& member) const;

  // Those that are checkpointed.
  std::vector<Member> Away(std::vector<Member> members) const;

  // Waits for the member's work in flight, and then keeps it out of the driver. False if the
  // time runs out first.
  bool TryToLock(const Member& member, Nanos timeout) const;
  void Checkpoint(const Member& member) const;
  void Restore(const Member& member) const;
  void Unlock(const Member& member) const;

 private:
  // False if the member is gone.
  template <typename Call>
  bool Ask(const Member& member, const char* verb, Call call) const;

  Machine& machine_;
  const driver::CudaApi& cuda_;
};

}  // namespace aliquot::cli::control
