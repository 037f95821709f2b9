#pragma once

#include <csignal>

#include "tenant/files.h"

namespace aliquot::cli::control {

// Keeps Ctrl-C and its kin from ending the command in the middle of a step. One that came meanwhile
// takes effect when this is destroyed. Make it before the driver starts its threads.
class DeferredInterruptions {
 public:
  DeferredInterruptions();
  ~DeferredInterruptions();
  DeferredInterruptions(const DeferredInterruptions&) = delete;
  DeferredInterruptions& operator=(const DeferredInterruptions&) = delete;

  // Whether the user has asked the command to end.
  bool Interrupted() const;
  void ThrowIfInterrupted() const;

  // A descriptor that is readable from then on. Only poll it.
  tenant::Fd Watch() const;

 private:
  sigset_t before_{};
};

}  // namespace aliquot::cli::control
