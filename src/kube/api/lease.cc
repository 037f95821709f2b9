#include "kube/api/lease.h"

#include "kube/field.h"

namespace aliquot::kube::api {

LeaseFollower::LeaseFollower(Client& client, const std::string& in_namespace,
                             const std::string& name, Log log)
    : watcher_(client, Path(kLeases, in_namespace),
               {.changed = [this](const ObjectId&, const Value& lease) { Observe(lease); },
                .removed = [this](const ObjectId&) { Forget(); }},
               {.selector = Selector::Named(name),
                .renewal = std::chrono::seconds(8),  // Notices a dead connection within a term.
                .log = std::move(log)}) {}

LeaseState LeaseFollower::state() const {
  const std::lock_guard lock(mutex_);
  return Clock::now() < expiry_ ? state_ : LeaseState{.term = state_.term};
}

void LeaseFollower::Observe(const Value& lease) {
  const Field spec = Field(lease)["spec"];
  const std::string holder = spec["holderIdentity"].Text();
  const std::chrono::seconds duration(spec["leaseDurationSeconds"].Integer(0, INT32_MAX));

  // A change of a label, say, is no renewal.
  std::string record = holder + " " + spec["renewTime"].Text();
  if (record != record_) {
    record_ = std::move(record);
    const std::lock_guard lock(mutex_);
    if (holder != state_.holder || Clock::now() >= expiry_) ++state_.term;
    state_.holder = holder;
    expiry_ = Clock::now() + duration;
  }
}

void LeaseFollower::Forget() {
  record_.clear();
  const std::lock_guard lock(mutex_);
  state_ = {.term = state_.term + 1};
}

}  // namespace aliquot::kube::api
