// The warden's end of the bell that neighbours ring (parking/standing.h).
#pragma once

#include "cli/control/interruptions.h"
#include "tenant/folder.h"

namespace aliquot::cli::warden {

class Bell {
 public:
  Bell(const tenant::Folder& folder, const control::DeferredInterruptions& signals);

  // Returns after `at_most`, or as soon as the bell has rung or is gone, or a signal has come.
  // Where the kernel has no watch to spare, it returns often enough for the caller to look for
  // itself.
  void Wait(Nanos at_most) const;

 private:
  tenant::Fd watch_;
  tenant::Fd signals_;
};

}  // namespace aliquot::cli::warden
