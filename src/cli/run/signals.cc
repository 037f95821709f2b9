#include "cli/run/signals.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <initializer_list>

#include "program/environment.h"

namespace aliquot::cli {

HeldSignals::HeldSignals() {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &original_mask_);
  // If SIGCHLD stayed ignored, there would be no exit status to collect.
  const struct sigaction by_default {};
  sigaction(SIGCHLD, &by_default, &original_on_child_);
}

void HeldSignals::Sleep(Nanos duration) const {
  sigset_t effective;
  sigfillset(&effective);
  for (const int harmless : {SIGCHLD, SIGCONT, SIGURG, SIGWINCH}) sigdelset(&effective, harmless);
  for (int signal = 1; signal < NSIG; ++signal) {
    if (sigismember(&original_mask_, signal) == 1 || IsIgnored(signal)) {
      sigdelset(&effective, signal);
    }
  }
  const timespec timeout = ToTimespec(duration);
  const int signal = sigtimedwait(&effective, nullptr, &timeout);
  if (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU) {
    raise(signal);
    DeliverPending(signal);
  } else if (signal > 0) {
    throw Interrupted{signal};
  }
}

void HeldSignals::Restore() const {
  sigaction(SIGCHLD, &original_on_child_, nullptr);
  sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

void DeliverPending(int signal) {
  const struct sigaction by_default {};
  sigaction(signal, &by_default, nullptr);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  sigprocmask(SIG_BLOCK, &only, nullptr);
}

void DieBy(int signal) {
  prctl(PR_SET_DUMPABLE, 0);
  raise(signal);
  DeliverPending(signal);
  _exit(128 + signal);  // The first process of a PID namespace cannot be killed from inside.
}

}  // namespace aliquot::cli
