#pragma once

#include <poll.h>
#include <sys/eventfd.h>

#include <system_error>

#include "tenant/files.h"

namespace aliquot::agent::plugin {

// Ends one thread's sleep. A ring while it is awake ends its next sleep.
class Wakeup {
 public:
  Wakeup() : event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!event_.valid()) throw std::system_error(errno, std::generic_category(), "eventfd");
  }

  void Ring() { eventfd_write(event_.get(), 1); }

  // Also ends when one of the descriptors is readable.
  template <typename... Descriptors>
  void Sleep(Nanos at_most, Descriptors... others) {
    pollfd events[] = {{event_.get(), POLLIN, 0}, {others, POLLIN, 0}...};
    const timespec timeout = ToTimespec(at_most);
    ppoll(events, std::size(events), &timeout, nullptr);
    eventfd_t rings = 0;
    eventfd_read(event_.get(), &rings);
  }

 private:
  tenant::Fd event_;
};

}  // namespace aliquot::agent::plugin
