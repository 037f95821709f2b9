#include "scheduler/core/waiting_list.h"

namespace aliquot::scheduler {
namespace {

using placement::Verdict;

constexpr size_t kFitsPerRound = 10'000;

bool LacksQuota(const Verdict& verdict) {
  return verdict.counts[static_cast<size_t>(placement::Reason::kResourceQuotaNotFit)] > 0;
}

// False only if the quotas would refuse it on every node.
bool MayAfford(const placement::Request& request, const placement::Allowance& left) {
  return std::ranges::all_of(request.containers, [&](const placement::Ask& ask) {
    const int64_t cards = std::min<int64_t>(ask.cards, placement::kMaxCardsPerNode);
    return left.Covers({0, cards * std::max<int64_t>(ask.memory, 1), cards * ask.cores});
  });
}

}  // namespace

void WaitingList::Add(std::shared_ptr<const Applicant> pod, const Judgement& judgement,
                      Names nodes) {
  Waiter& waiter = Enter(std::move(pod));
  waiter.reason = {judgement.Summary(nodes), judgement.Gist()};
  waiter.judged = serial_;
  waiter.short_of_quota = std::ranges::any_of(judgement.verdicts(), LacksQuota);
  waiter.sampled = judgement.size() >= kLeastSample && waiter.resamples < kMostResamples;
  waiter.scanned = waiter.sampled ? 0 : serial_;
  due_ = due_ || waiter.sampled;
}

void WaitingList::Restore(std::shared_ptr<const Applicant> pod) {
  Waiter& waiter = Enter(std::move(pod));
  waiter.judged = waiter.scanned = 0;
  due_ = true;
}

WaitingList::Waiter& WaitingList::Enter(std::shared_ptr<const Applicant> pod) {
  EndPromise(pod->id.uid);
  const auto [place, added] = places_.try_emplace(pod->id.uid, -pod->priority, ++serial_);
  Waiter& waiter = queue_[place->second];
  ++teams_[pod->id.name_space].waiters;
  if (!added) Leave(waiter.pod->id.name_space);
  waiter.pod = std::move(pod);
  return waiter;
}

void WaitingList::Leave(const std::string& name_space) {
  if (--teams_.at(name_space).waiters == 0) teams_.erase(name_space);
}

void WaitingList::Remove(const std::string& uid) {
  const auto place = places_.find(uid);
  if (place == places_.end()) return;
  EndPromise(uid);
  const auto waiter = queue_.extract(place->second);
  Leave(waiter.mapped().pod->id.name_space);
  places_.erase(place);
}

WaitingList::Reason WaitingList::Why(const std::string& uid) const {
  const auto place = places_.find(uid);
  return place == places_.end() ? Reason{} : queue_.at(place->second).reason;
}

void WaitingList::EndPromise(const std::string& uid) {
  const auto promise = promises_.extract(uid);
  if (!promise) return;
  if (const auto node = nodes_.find(promise.mapped().node); node != nodes_.end()) {
    Offer(node->first, node->second);
  }
  teams_.at(queue_.at(places_.at(promise.key())).pod->id.name_space).quota.offered = ++serial_;
  due_ = true;
}

void WaitingList::Offer(const std::string& node, Opening& opening) {
  offers_.erase(opening.offered);
  opening.offered = ++serial_;
  offers_.emplace_hint(offers_.end(), serial_, node);
  due_ = true;
}

void WaitingList::NoteRoomOn(const std::string& node) {
  Opening& opening = nodes_[node];
  Offer(node, opening);
  opening.appeared = serial_;
}

void WaitingList::ForgetNode(const std::string& node) {
  if (const auto gone = nodes_.extract(node)) offers_.erase(gone.mapped().offered);
}

void WaitingList::NoteQuotaIn(const std::string& name_space) {
  const auto team = teams_.find(name_space);
  if (team == teams_.end()) return;
  ++serial_;
  team->second.quota = {serial_, serial_};
  due_ = true;
}

std::vector<PodId> WaitingList::Wake(placement::Cluster& cluster, const Roster& roster, Time now,
                                     const std::function<void(const Applicant&)>& view_as) {
  for (auto next = promises_.begin(); next != promises_.end();) {
    const auto promise = next++;
    if (promise->second.until <= now) EndPromise(promise->first);
  }
  if (!due_) return {};

  for (const auto& [uid, promise] : promises_) {
    const Applicant& pod = *queue_.at(places_.at(uid)).pod;
    view_as(pod);
    cluster.Commit(pod.request, promise.node);
  }
  std::vector<PodId> woken;
  size_t work = 0;
  auto next = queue_.begin();
  for (; next != queue_.end() && work < kFitsPerRound; ++next) {
    Waiter& waiter = next->second;
    if (waiter.scanned == serial_ || promises_.contains(waiter.pod->id.uid)) continue;
    view_as(*waiter.pod);
    const std::string* node = Seat(waiter, cluster, roster, work);
    waiter.scanned = serial_;
    if (node == nullptr) continue;
    waiter.judged = serial_;
    waiter.sampled = false;
    promises_[waiter.pod->id.uid] = {*node, now + kPromiseTime};
    woken.push_back(waiter.pod->id);
  }
  due_ = next != queue_.end();
  for (const auto& [uid, promise] : promises_) cluster.Release(uid);
  return woken;
}

// Books the waiter on the first node that it fits and has not had its chance at.
const std::string* WaitingList::Seat(Waiter& waiter, placement::Cluster& cluster,
                                     const Roster& roster, size_t& work) {
  const Applicant& pod = *waiter.pod;
  if (!MayAfford(pod.request, cluster.QuotaLeft(pod.request))) {
    waiter.short_of_quota = true;
    return nullptr;
  }
  const Opening quota = waiter.short_of_quota ? teams_.at(pod.id.name_space).quota : Opening{};
  const Serial from = quota.offered > waiter.scanned ? 0 : waiter.scanned;
  for (auto offer = offers_.upper_bound(from); offer != offers_.end(); ++offer) {
    const std::string& node = offer->second;
    ++work;
    const bool is_new = std::max(nodes_.at(node).appeared, quota.appeared) > waiter.judged;
    if ((!is_new && !waiter.sampled) || roster.WhyClosed(node) != nullptr ||
        Obstacle(pod.constraints, roster.Find(node)->view.traits) != nullptr) {
      continue;
    }
    const Verdict verdict = cluster.Commit(pod.request, node);
    waiter.short_of_quota = waiter.short_of_quota || LacksQuota(verdict);
    if (!verdict.fits()) continue;
    waiter.resamples = is_new ? 0 : waiter.resamples + 1;
    return &node;
  }
  return nullptr;
}

}  // namespace aliquot::scheduler
