#include "cli/run/queue.h"

#include <sys/file.h>

#include <algorithm>

#include "cli/error.h"
#include "cli/paths.h"
#include "tenant/folder.h"

namespace aliquot::cli {
namespace {

using tenant::Fd;
using tenant::LockMode;

constexpr std::string_view kTicketPrefix = ".wait-";
constexpr Nanos kLockPatience = 2 * kSecond;

// Longer than a waiting run can spend on the lock between two renewals.
constexpr Nanos kTicketLease = kLockPatience + kSecond;

std::vector<std::string> TicketNames(const Path& runtime) {
  std::vector<std::string> names;
  size_t entries = 0;
  tenant::ForEachEntry(runtime, [&](std::string_view name) {
    if (name.starts_with(kTicketPrefix)) names.emplace_back(name);
    return ++entries < tenant::kMaxTenants;
  });
  std::ranges::sort(names);
  return names;
}

}  // namespace

Ticket::Ticket(const Path& runtime, const Grant& wish)
    : name_(std::string(kTicketPrefix) + Text<32>::Format("%020ld-", Now()).c_str() +
            tenant::RandomName().c_str()),
      path_(tenant::Join(runtime, name_)),
      file_(tenant::CreateFile(path_, 0644)) {
  const GrantText text = FormatGrant(wish, nullptr);
  if (!file_.valid() || !SetLock(file_, 0, LockMode::kExclusive) ||
      write(file_.get(), text.c_str(), text.view().size()) != std::ssize(text.view())) {
    const std::string failure = Error::FromErrno("cannot join the queue").what();
    unlink(path_.c_str());
    throw Error(failure);
  }
}

Ticket::~Ticket() { unlink(path_.c_str()); }

void Ticket::Renew() const { futimens(file_.get(), nullptr); }

std::vector<Waiter> WaitersAhead(const Path& runtime, const Ticket* own) {
  std::vector<Waiter> waiters;
  for (const std::string& name : TicketNames(runtime)) {
    if (own != nullptr && name >= own->name()) break;
    const Path path = tenant::Join(runtime, name);
    struct stat status {};
    const Fd file = tenant::OpenRegular(path, O_RDONLY, &status);
    if (!file.valid()) continue;
    const bool fresh = std::abs(Now(CLOCK_REALTIME) - ToNanos(status.st_ctim)) < kTicketLease;
    Waiter waiter;
    waiter.user = status.st_uid;
    if (!IsLockBlocked(file, 0, LockMode::kShared)) {
      // A new ticket is empty until it is locked.
      if (status.st_size != 0 || !fresh) unlink(path.c_str());
    } else if (fresh && tenant::ReadGrant(path, waiter.wish, nullptr).ok()) {
      waiters.push_back(waiter);
    }
  }
  return waiters;
}

AdmissionLock::AdmissionLock(const Path& runtime) : path_(tenant::Join(runtime, ".admission")) {
  for (const Nanos deadline = Now() + kLockPatience; Now() < deadline; usleep(2000)) {
    Fd file = tenant::CreateOrOpen(path_, 0644, O_RDONLY);
    if (file.valid() && flock(file.get(), LOCK_EX | LOCK_NB) == 0 && IsStillAt(path_, file)) {
      file_ = std::move(file);
      return;
    }
  }
}

AdmissionLock::~AdmissionLock() {
  if (file_.valid()) unlink(path_.c_str());
}

}  // namespace aliquot::cli
