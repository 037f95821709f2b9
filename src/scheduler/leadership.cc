#include "scheduler/leadership.h"

#include "scheduler/log.h"
#include "scheduler/pause.h"

namespace aliquot::scheduler {
namespace {

using namespace std::chrono_literals;

// Both are well within the 30 s for which kube-scheduler waits.
constexpr auto kLeaseWait = 2s;
constexpr auto kCatchUpWait = 10s;

constexpr const char* kCatchingUp = "the bookings are not rebuilt yet";

}  // namespace

Leadership::Leadership(kube::api::Client& client, Informer& informer,
                       std::optional<Election> election)
    : informer_(informer), election_(std::move(election)) {
  if (!election_) return;
  lease_.emplace(client, election_->in_namespace, election_->lease, Log);
  thread_ = std::jthread([this](const std::stop_token& stop) { Follow(stop); });
}

bool Leadership::IsOurs(const kube::api::LeaseState& lease) const {
  return election_ && lease.holder.substr(0, lease.holder.find('_')) == election_->host;
}

std::string Leadership::Obstacle() const {
  if (!informer_.synced()) return kCatchingUp;
  if (!lease_) return "";
  const kube::api::LeaseState lease = lease_->state();
  if (!IsOurs(lease)) {
    return "this replica is not the leader; " +
           (lease.holder.empty() ? "none is" : lease.holder + " is");
  }
  return lease.term == caught_up_in_ ? "" : kCatchingUp;
}

std::string Leadership::Await() const {
  const Time start = Now();
  for (;;) {
    std::string obstacle = Obstacle();
    const auto limit = obstacle == kCatchingUp ? kCatchUpWait : kLeaseWait;
    if (obstacle.empty() || Now() > start + limit) return obstacle;
    std::this_thread::sleep_for(10ms);
  }
}

std::string Leadership::problem() const {
  const std::string problem = lease_ ? lease_->watcher().problem() : "";
  return problem.empty() ? "" : "watching the Lease: " + problem;
}

void Leadership::Follow(const std::stop_token& stop) {
  bool led = false;
  while (lease_ && Pause(stop, 50ms)) {
    const kube::api::LeaseState lease = lease_->state();
    if (IsOurs(lease) && lease.term != caught_up_in_ && informer_.CatchUp(stop)) {
      caught_up_in_ = lease.term;
    }
    if (leading() == led) continue;
    led = !led;
    Log(led ? "leading" : "no longer leading");
  }
}

}  // namespace aliquot::scheduler
