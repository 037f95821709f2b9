#include "cli/control/controller.h"

#include <fmt/core.h>
#include <sys/fsuid.h>

#include "cli/control/names.h"
#include "cli/control/wording.h"
#include "cli/error.h"
#include "cli/tenants.h"
#include "core/crash_point.h"
#include "core/size.h"
#include "parking/standing.h"
#include "program/printable.h"
#include "tenant/draft.h"

namespace aliquot::cli::control {
namespace {

constexpr std::string_view kNoteName = "swap";
constexpr size_t kLargestNote = 4 * kMiB;
constexpr useconds_t kLockPollMicroseconds = 10'000;

Path Beside(const Path& file, std::string_view name) {
  return tenant::Join(tenant::Parent(file), name);
}

void RequireControllable(const SeenTenant& seen) {
  if (seen.grant.from_environment) {
    throw Error(fmt::format(
        "{} takes its limits from HAMi's environment variables, which cannot change while its "
        "processes run. Start the job with `aliquot run` to control it",
        seen.name));
  }
  if (geteuid() != 0 && geteuid() != seen.owner) {
    throw Error(fmt::format("{} belongs to {}: only its owner or root may control it",
                            Printable(seen.Label()), UserName(seen.owner)));
  }
}

}  // namespace

AsOwner::AsOwner(const Path& folder) {
  struct stat status {};
  if (lstat(folder.c_str(), &status) != 0 || geteuid() != 0) return;
  setfsgid(status.st_gid);
  setfsuid(status.st_uid);
}

AsOwner::~AsOwner() {
  setfsuid(geteuid());
  setfsgid(getegid());
}

const SeenTenant& RequireTenant(const Census& census, const Path& runtime, std::string_view name) {
  if (const SeenTenant* seen = census.Find(name)) return *seen;
  throw NoSuchTenant(runtime, name);
}

Controller::Controller(const Path& runtime, const std::string& name)
    : runtime_(runtime), name_(name), folder_(runtime, name) {
  const Census census = Look();
  const std::vector<const SeenTenant*> chain = census.Chain(*census.Find(name));
  RequireControllable(*chain.front());
  label_ = Printable(chain.front()->Label());
  Check(folder_.Enter(membership_));

  {
    const AsOwner as_owner(folder_.path());
    Check(folder_.FindPrivateGrant(private_grant_));
    Lock(folder_, private_grant_);
    GrantPaths paths;
    if (const Status read = tenant::ReadGrant(private_grant_, grant_, &paths); !read.ok()) {
      throw Error(Printable(read.message()));
    }
    if (grant_.name.view() != name) throw Error("the private grant of " + name + " is another's");
    ledger_ = paths.ledger;
    TidyAfterKilledCommand();
  }

  // Always from the inside out, so that no two commands wait for each other.
  for (const SeenTenant* outer : std::span(chain).subspan(1)) {
    const tenant::Folder folder(runtime, outer->name);
    const AsOwner as_owner(folder.path());
    if (Path file; folder.FindPrivateGrant(file).ok()) Lock(folder, file);
  }
}

Controller::~Controller() {
  membership_ = {};
  folder_.RemoveIfStale();
}

// Strangers can open the public files and so lock them. They cannot open this one.
void Controller::Lock(const tenant::Folder& folder, const Path& private_grant) {
  tenant::Fd file = tenant::CreateOrOpen(Beside(private_grant, "control"), 0600);
  const Nanos tell_at = Now() + kSecond / 2;
  bool told = false;
  while (!file.valid() || !SetLock(file, 0, tenant::LockMode::kExclusive)) {
    if (!file.valid() || !tenant::IsLockConflict(errno)) {
      throw Error::FromErrno(fmt::format("cannot take control of {}", folder.path().view()));
    }
    if (Now() > tell_at && !std::exchange(told, true)) {
      Say("waiting for another command that is changing " + label_);
    }
    usleep(kLockPollMicroseconds);
  }
  locks_.push_back(std::move(file));
}

// Its drafts go with the next change of the grant.
void Controller::TidyAfterKilledCommand() const {
  parking::RemoveStanding(folder_, parking::Speaker::kResume);
  RemoveNoteUnlessSwapped();
}

void Controller::RemoveNoteUnlessSwapped() const {
  if (grant_.state != RunState::kSwapped) unlink(PrivateFile(kNoteName).c_str());
}

Path Controller::PrivateFile(std::string_view name) const { return Beside(private_grant_, name); }

void Controller::Change(const Grant& grant) {
  const AsOwner as_owner(folder_.path());
  const Status changed = folder_.ChangeGrant(grant);
  if (!changed.ok()) throw Error(Printable(changed.message()));
  grant_ = grant;
  CrashPoint("grant-changed");
  RemoveNoteUnlessSwapped();
}

void Controller::ChangeState(RunState state) {
  Grant changed = grant_;
  changed.state = state;
  Change(changed);
}

void Controller::SetParked(bool parked) {
  Grant changed = grant_;
  changed.parked = parked;
  Change(changed);
}

Census Controller::Look() const {
  Census census = TakeCensusAround(runtime_, name_);
  RequireTenant(census, runtime_, name_);
  return census;
}

std::optional<std::string> Controller::OuterIn(RunState state) const {
  const Census census = Look();
  for (const SeenTenant* link : census.Chain(*census.Find(name_))) {
    if (link->name != name_ && link->grant.state >= state) return link->name;
  }
  return std::nullopt;
}

std::string Controller::ReadNote() const {
  const AsOwner as_owner(folder_.path());
  std::vector<char> buffer(kLargestNote);
  std::string_view text;
  return tenant::ReadFile(PrivateFile(kNoteName), buffer, text).ok() ? std::string(text) : "";
}

void Controller::WriteNote(std::string_view text) const {
  const AsOwner as_owner(folder_.path());
  Check(tenant::ReplaceFile(PrivateFile(kNoteName), text, 0600));
}

}  // namespace aliquot::cli::control
