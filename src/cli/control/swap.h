// Moving a tenant's card memory to host memory and back (docs/control.md).
//
// The grant says "swapped" from before the first process is locked until after the last one is
// unlocked, and each process's phase is asked of the driver and never remembered. Wherever a
// command is killed, SwapIn therefore finds what is left to undo.
#pragma once

#include "cli/control/controller.h"
#include "cli/control/interruptions.h"
#include "cli/control/members.h"
#include "cli/error.h"
#include "cli/machine.h"

namespace aliquot::cli::control {

// Why a move in either direction failed. what() adds the tenant's name, and advice for the user of
// a command.
class MoveError : public Error {
 public:
  MoveError(const std::string& text, const std::exception& cause)
      : Error(text), cause_(cause.what()), only_slow_(IsOnlySlow(cause)) {}

  const char* cause() const { return cause_.what(); }

  // Whether nothing is known against the move but that the tenant did not come to rest in time.
  static bool IsOnlySlow(const std::exception& error);

 private:
  std::runtime_error cause_;
  bool only_slow_;
};

class NotAtRest : public Error {
 public:
  using Error::Error;
};

inline bool MoveError::IsOnlySlow(const std::exception& error) {
  const auto* failed = dynamic_cast<const MoveError*>(&error);
  return failed != nullptr ? failed->only_slow_ : dynamic_cast<const NotAtRest*>(&error) != nullptr;
}

// Throws an Error if moving these could get one of them killed for the host memory that it takes.
// `beside` is what others are about to take.
void RequireHostRoom(const std::vector<Member>& members, uint64_t beside = 0);

// Returns the bytes moved. On a MoveError the tenant is as it was, unless the message says
// otherwise.
uint64_t SwapOut(Machine& machine, Controller& controller, const DeferredInterruptions& signals,
                 Nanos timeout);

struct SwappedIn {
  uint64_t bytes = 0;
  std::vector<pid_t> lost;  // Processes that the driver has given up on.
};

enum class IfShort { kRefuse, kHaveOthersParked };

// Leaves the tenant running. On a MoveError it is still swapped, and this can be tried again.
SwappedIn SwapIn(Machine& machine, Controller& controller, const DeferredInterruptions& signals,
                 IfShort if_short);

}  // namespace aliquot::cli::control
