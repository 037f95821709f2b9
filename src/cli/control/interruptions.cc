#include "cli/control/interruptions.h"

#include <sys/signalfd.h>

#include <algorithm>
#include <array>

#include "cli/error.h"
#include "program/environment.h"

namespace aliquot::cli::control {
namespace {

constexpr std::array kInterruptions = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

}  // namespace

DeferredInterruptions::DeferredInterruptions() {
  sigset_t held;
  sigemptyset(&held);
  sigaddset(&held, SIGPIPE);  // From showing progress to nobody.
  for (const int number : kInterruptions) {
    if (!IsIgnored(number)) sigaddset(&held, number);
  }
  pthread_sigmask(SIG_BLOCK, &held, &before_);
}

DeferredInterruptions::~DeferredInterruptions() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

bool DeferredInterruptions::Interrupted() const {
  sigset_t pending;
  sigpending(&pending);
  return std::ranges::any_of(kInterruptions,
                             [&](int number) { return sigismember(&pending, number) == 1; });
}

void DeferredInterruptions::ThrowIfInterrupted() const {
  if (Interrupted()) throw Error("interrupted");
}

tenant::Fd DeferredInterruptions::Watch() const {
  sigset_t watched;
  sigemptyset(&watched);
  for (const int number : kInterruptions) sigaddset(&watched, number);
  return tenant::Fd(signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK));
}

}  // namespace aliquot::cli::control
