#include "cli/warden/warden.h"

#include <fmt/core.h>

namespace aliquot::cli::warden {
namespace {

using control::Controller;
using parking::Bells;
using parking::Verdict;
using parking::Whereabouts;

constexpr Nanos kBusyLookInterval = 10 * kMillisecond;
constexpr Nanos kWatchInterval = kSecond;
constexpr Nanos kIdleLookInterval = 30 * kSecond;  // Only for a tenant whose keeper was killed.
constexpr Nanos kCheckInterval = 200 * kMillisecond;

// A move that fails may have held this tenant up or had another parked, so each try comes later.
constexpr Nanos kFirstRetry = 5 * kSecond;
constexpr Nanos kLastRetry = 600 * kSecond;
constexpr Nanos kFirstWakeRetry = kSecond / 2;
constexpr Nanos kLastWakeRetry = 60 * kSecond;

// Taking back memory that is granted to another makes that one wait for the next parking. This
// keeps such waits to about a tenth of its time.
constexpr Nanos kAbsencePerMove = 10;

double Seconds(Nanos time) { return static_cast<double>(time) / kSecond; }

// Without the advice to the user of a command.
std::string CauseOf(const Error& error) {
  const auto* failed = dynamic_cast<const control::MoveError*>(&error);
  std::string_view text = failed != nullptr ? failed->cause() : error.what();
  return std::string(TakeLine(text));
}

}  // namespace

Warden::Warden(Machine& machine, const std::string& name, const Orders& orders,
               const control::DeferredInterruptions& signals)
    : machine_(machine),
      name_(name),
      folder_(machine.runtime(), name),
      orders_(orders),
      signals_(signals) {
  Controller controller(machine.runtime(), name);
  label_ = controller.label();
  if (!controller.grant().swappable) throw Error(label_ + " is not swappable");
  {
    const control::AsOwner as_owner(folder_.path());
    ledger_ = controller.ledger();
    lock_path_ = controller.PrivateFile("warden");
    lock_ = tenant::CreateOrOpen(lock_path_, 0600);
    if (!lock_.valid()) throw Error::FromErrno("cannot attend " + label_);
    if (!SetLock(lock_, 0, tenant::LockMode::kExclusive)) {
      throw AlreadyAttended(label_ + " has a warden already");
    }
    bell_.emplace(folder_, signals);
    standing_.min_residency = orders.min_residency;
    standing_.whereabouts =
        controller.grant().parked ? Whereabouts::kLeaving : Whereabouts::kResident;
    standing_.looked_at = Now();
    Check(published_.Publish(folder_, standing_));
  }
  try {
    FinishMove(machine, controller, signals);
  } catch (const Error& error) {
    Say(error.what());  // Waking it undoes whatever part has moved.
  }
  Settle(controller);
}

void Warden::Run() {
  while (!signals_.Interrupted() && IsStillOurs()) {
    Grant grant;
    bool soon = false;
    try {
      if (tenant::ReadGrant(folder_.public_grant(), grant, nullptr).ok()) soon = Look(grant);
    } catch (const Error& error) {
      NoteObstacle(CauseOf(error), kFirstRetry);
    }
    Publish();
    const bool watchful = orders_.keeps_watch || !standing_.ObstacleAt(Now()).empty();
    const Nanos at_leisure = watchful ? kWatchInterval : kIdleLookInterval;
    bell_->Wait(soon ? kBusyLookInterval : at_leisure);
  }
}

// A new tenant may have taken the name.
bool Warden::IsStillOurs() const { return IsStillAt(lock_path_, lock_) && folder_.HasMembers(); }

bool Warden::IsOwnTenant(const parking::Party* party) const {
  return party != nullptr && party->key == parking::KeyOfTenant(name_);
}

bool Warden::Look(const Grant& grant) {
  // `pause` and `resume` can take the tenant out of our hands, or be killed halfway.
  if (grant.parked != (standing_.whereabouts == Whereabouts::kParked) ||
      (grant.parked && grant.state != RunState::kSwapped)) {
    Controller controller(machine_.runtime(), name_);
    FinishMove(machine_, controller, signals_);
    Settle(controller);
    return true;
  }
  if (grant.parked) return LookWhileParked(grant);
  return grant.state == RunState::kRunning && LookWhileResident(grant);
}

bool Warden::LookWhileResident(const Grant& grant) {
  if (Now() - checked_at_ >= kCheckInterval) {
    unfit_ = fitness_.ObstacleToParking();
    checked_at_ = Now();
    if (!unfit_.empty() || checked_at_ >= retry_at_)
      NoteObstacle(unfit_, std::max(retry_at_ - checked_at_, kFirstRetry));
  }
  Publish();
  bool someone_waits = false;
  for (const CardGrant& card : grant.cards()) {
    const parking::Scene* scene = scenes_.Read(card.uuid, Bells::kLeave);
    if (scene == nullptr) continue;
    const parking::Party* next = NextToPark(*scene, orders_.keeps_watch);
    if (IsOwnTenant(next)) {
      // A call that was served while the scene was read shows as both wanted and taken.
      scene = scenes_.Read(card.uuid, Bells::kLeave);
      if (scene != nullptr && IsOwnTenant(NextToPark(*scene, orders_.keeps_watch))) Leave();
      return true;
    }
    someone_waits |=
        next != nullptr || std::ranges::any_of(scene->parties(), &parking::Party::wanted);
  }
  return someone_waits;
}

// It stands in line only while it could use its turn, or it would keep room from others in vain.
// Threads that wait ring again in any case.
bool Warden::LookWhileParked(const Grant& grant) {
  standing_.wanted_until = 0;
  if (!PeekThreads(folder_, ledger_).waiting) {
    standing_.wanted_since = 0;
    return false;
  }
  if (Now() < retry_at_) return false;
  if (standing_.wanted_since == 0 || Now() - checked_at_ >= kCheckInterval) {
    unfit_ = fitness_.ObstacleToWaking();
    checked_at_ = Now();
  }
  if (standing_.wanted_since == 0) standing_.wanted_since = Now();
  NoteObstacle(unfit_, kFirstRetry);
  if (!unfit_.empty()) return false;

  const parking::Ruling ruling = scenes_.RuleOnReturn(grant, standing_);
  const Nanos absence = std::max(orders_.min_residency, kAbsencePerMove * last_parking_);
  if (ruling.verdict > Verdict::kWait || (ruling.borrows && Now() - parked_at_ < absence)) {
    NoteObstacle("it needs memory that is held by, or granted to, tenants that cannot be parked",
                 kFirstRetry);
    // It needs less once one of its processes has ended.
    if (Now() - settled_at_ >= kWatchInterval) Settle(Controller(machine_.runtime(), name_));
    return false;
  }
  standing_.wanted_until = Now() + tenant::kLease;
  if (ruling.verdict == Verdict::kGo) Return();
  return true;
}

void Warden::Leave() {
  const Nanos start = Now();
  Controller controller(machine_.runtime(), name_);
  if (controller.grant().state != RunState::kRunning) return;
  standing_.whereabouts = Whereabouts::kLeaving;
  Publish();
  // After that, so that of two who leave at once, one at least sees the other.
  if (!fitness_.FitsBesideOthersLeaving()) return Settle(controller);
  try {
    Park(machine_, controller, signals_);
    last_parking_ = Now() - start;
    retry_after_ = retry_at_ = 0;
    NoteObstacle("", 0);
    ++standing_.parkings;
    standing_.parking_time += last_parking_;
    Say(fmt::format("{} is parked, after {:.1f} s", label_, Seconds(last_parking_)));
  } catch (const Error& error) {
    if (!controller.grant().parked) BackOff(error, kFirstRetry, kLastRetry);
    standing_.only_slow = control::MoveError::IsOnlySlow(error) ? 1 : 0;
    Say(fmt::format("{} is not parked: {}", label_, CauseOf(error)));
  }
  Settle(controller);
}

void Warden::Return() {
  const Nanos start = Now();
  Controller controller(machine_.runtime(), name_);
  if (!controller.grant().parked) return;
  standing_.whereabouts = Whereabouts::kReturning;
  Publish();
  try {
    Wake(machine_, controller, signals_);
    last_waking_ = Now() - start;
    retry_after_ = 0;
    ++standing_.wakings;
    standing_.waking_time += last_waking_;
    standing_.move_time = last_parking_ + last_waking_;
    Say(fmt::format("{} is back, after {:.1f} s", label_, Seconds(last_waking_)));
  } catch (const Error& error) {
    BackOff(error, kFirstWakeRetry, kLastWakeRetry);
    standing_.wanted_until = 0;
    Say(fmt::format("{} is not back: {}", label_, CauseOf(error)));
  }
  Settle(controller);
}

void Warden::BackOff(const Error& error, Nanos first, Nanos last) {
  retry_after_ = std::clamp(2 * retry_after_, first, last);
  retry_at_ = Now() + retry_after_;
  NoteObstacle(CauseOf(error), retry_after_);
}

// Makes the standing say what the grant does.
void Warden::Settle(const Controller& controller) {
  const bool parked = controller.grant().parked;
  const Whereabouts before =
      std::exchange(standing_.whereabouts, parked ? Whereabouts::kParked : Whereabouts::kResident);
  if (parked && before == Whereabouts::kLeaving) parked_at_ = Now();
  if (!parked && before != Whereabouts::kResident && before != Whereabouts::kLeaving) {
    standing_.woke_at = Now();
  }
  if (!parked) standing_.wanted_since = standing_.wanted_until = 0;
  Publish();
  if (!parked) return;
  settled_at_ = Now();
  try {
    control::NoteNeeds(MembersAway(machine_, controller), standing_);
  } catch (const Error& error) {
    NoteObstacle(CauseOf(error), kFirstRetry);
  }
}

void Warden::NoteObstacle(const std::string& reason, Nanos lasting) {
  standing_.only_slow = 0;
  standing_.obstacle = {};
  reason.copy(standing_.obstacle.data(), standing_.obstacle.size() - 1);
  standing_.obstacle_until = Now() + lasting;
}

void Warden::Publish() {
  standing_.looked_at = Now();
  published_.Update(standing_);
}

}  // namespace aliquot::cli::warden
