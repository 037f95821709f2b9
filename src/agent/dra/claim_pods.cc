#include "agent/dra/claim_pods.h"

#include "agent/log.h"

namespace aliquot::agent::dra {

namespace api = kube::api;

ClaimPods::ClaimPods(api::Client& client, const std::string& node_name)
    : client_(client),
      selector_(api::Selector::UnendedPodsOf(node_name)),
      watcher_(client, api::Path(api::kPods),
               {.changed = [this](const api::ObjectId& id,
                                  const kube::Value& pod) { Note(id.uid, DecodeClaimPod(pod)); },
                .removed = [this](const api::ObjectId& id) { Note(id.uid, {}); },
                .listed =
                    [this] {
                      const std::lock_guard lock(mutex_);
                      listed_ = true;
                      changes_.Ring();
                    }},
               {.selector = selector_, .log = Log}) {}

std::vector<ClaimPod> ClaimPods::List(const api::Call& call) const {
  std::vector<ClaimPod> pods;
  const auto add = [&](const kube::Value& object) {
    if (ClaimPod pod = DecodeClaimPod(object); !pod.claims.empty()) pods.push_back(std::move(pod));
  };
  client_.List(api::Path(api::kPods), {.selector = selector_}, add, call);
  return pods;
}

std::optional<std::vector<ClaimPod>> ClaimPods::Watched() const {
  const std::lock_guard lock(mutex_);
  if (!listed_) return std::nullopt;
  std::vector<ClaimPod> pods;
  pods.reserve(pods_.size());
  for (const auto& [uid, pod] : pods_) pods.push_back(pod);
  return pods;
}

std::optional<std::set<std::string>> ClaimPods::Booked() const {
  const std::lock_guard lock(mutex_);
  if (!listed_ || !stored_) return std::nullopt;
  std::set<std::string> uids;
  for (const auto& entry : pods_) {
    const auto books = [&](const store::Claim& claim) {
      return entry.second.Has(claim.name_space, claim.name) &&
             !std::ranges::all_of(claim.shares, &store::Share::admin);
    };
    // An unreadable claim may be anybody's.
    if (!stored_->unreadable_claims.empty() || std::ranges::any_of(stored_->claims, books)) {
      uids.insert(entry.first);
    }
  }
  return uids;
}

void ClaimPods::NoteStored(const store::Store::Contents& contents) {
  const std::lock_guard lock(mutex_);
  stored_ = contents;
}

void ClaimPods::Note(const std::string& uid, const ClaimPod& pod) {
  const std::lock_guard lock(mutex_);
  if (pod.claims.empty() ? pods_.erase(uid) != 0 : std::exchange(pods_[uid], pod) != pod) {
    changes_.Ring();
  }
}

}  // namespace aliquot::agent::dra
