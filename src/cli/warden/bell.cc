#include "cli/warden/bell.h"

#include <poll.h>
#include <sys/inotify.h>

#include "cli/error.h"
#include "parking/standing.h"

namespace aliquot::cli::warden {
namespace {

constexpr Nanos kWaitWithoutWatch = 200 * kMillisecond;

// However often the bell is rung.
constexpr useconds_t kMicrosecondsBetweenRings = 2000;

}  // namespace

Bell::Bell(const tenant::Folder& folder, const control::DeferredInterruptions& signals)
    : watch_(inotify_init1(IN_CLOEXEC | IN_NONBLOCK)), signals_(signals.Watch()) {
  const Path path = parking::BellOf(folder);
  if (!tenant::CreateFile(path, 0644).valid() && errno != EEXIST) {
    throw Error::FromErrno(std::string("cannot create ") + path.c_str());
  }
  constexpr uint32_t kEvents = IN_OPEN | IN_ATTRIB | IN_DELETE_SELF | IN_DONT_FOLLOW;
  if (inotify_add_watch(watch_.get(), path.c_str(), kEvents) < 0) watch_ = {};
}

void Bell::Wait(Nanos at_most) const {
  usleep(kMicrosecondsBetweenRings);
  if (!watch_.valid()) at_most = std::min(at_most, kWaitWithoutWatch);
  pollfd wanted[] = {{watch_.get(), POLLIN, 0}, {signals_.get(), POLLIN, 0}};
  poll(wanted, std::size(wanted), static_cast<int>(at_most / kMillisecond));
  std::array<char, 4096> events;
  [[maybe_unused]] const ssize_t dropped = read(watch_.get(), events.data(), events.size());
}

}  // namespace aliquot::cli::warden
