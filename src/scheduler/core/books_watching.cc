// The part of Books that follows the cluster.
#include <utility>

#include "scheduler/core/books.h"

namespace aliquot::scheduler {

void Books::SeeNode(NodeView node) {
  const std::string name = node.traits.name;
  const bool was_open = roster_.Find(name) != nullptr && roster_.WhyClosed(name) == nullptr;
  const auto cards = [&] {
    const placement::NodeState* state = cluster_.FindNode(name);
    return state != nullptr ? state->cards() : std::vector<placement::Card>();
  };
  const std::vector<placement::Card> before = cards();
  cluster_.SetNode(name, Offer(node));
  roster_.SetNode(std::move(node));
  if (const auto after = cards(); after.empty()) {
    waiting_.ForgetNode(name);
  } else if (!was_open || after != before) {
    Reopen({name});
  }
}

void Books::ForgetNode(const std::string& name) {
  cluster_.RemoveNode(name);
  roster_.RemoveNode(name);
  waiting_.ForgetNode(name);
}

std::vector<std::string> Books::Reopen(std::vector<std::string> nodes) {
  for (const std::string& node : nodes) {
    if (roster_.WhyClosed(node) == nullptr) waiting_.NoteRoomOn(node);
  }
  return nodes;
}

void Books::SeeQuota(placement::Quota quota) {
  waiting_.NoteQuotaIn(quota.name_space);
  cluster_.SetQuota(std::move(quota));
}

void Books::ForgetQuota(const std::string& name_space, const std::string& name) {
  waiting_.NoteQuotaIn(name_space);
  cluster_.RemoveQuota(name_space, name);
}

std::vector<std::string> Books::SeePod(const PodView& view) {
  if (view.ended) return ForgetPod(view.id);
  const std::string& uid = view.id.uid;
  NoteResize(view);
  if (!view.booking && !view.wants_cards && !pods_.contains(uid)) {
    return Reopen(roster_.SetPod(view.id, view.health));
  }
  Pod& pod = pods_[uid];
  strays_.erase(uid);
  const auto book = [&](Source source) {
    waiting_.Remove(uid);
    SetSource(uid, pod, source);
    if (view.booking) Rebook(uid, [&] { cluster_.Book(*view.booking); });
  };
  if (!view.node.empty()) {
    // A pod whose annotation is spoilt or taken away still uses what it was given.
    if (pod.source < Source::kClaim || !IsBookedOn(uid, view.node)) Release(uid, pod);
    book(Source::kBound);
    residents_.See(view);
    pod.applicant = nullptr;
  } else if (!pod.adopted && view.booking) {
    book(Source::kForeign);
  } else if (!pod.adopted) {
    Release(uid, pod);
    if (view.applicant && !view.turned_away.empty() && !waiting_.contains(uid)) {
      waiting_.Restore(pod.applicant = view.applicant);
    }
  }
  SeeReservation(view);
  return {};
}

std::vector<std::string> Books::ForgetPod(const PodId& id) {
  resizes_.erase(id.uid);
  Erase(id.uid);
  return Reopen(roster_.SetPod(id, std::nullopt));
}

bool Books::IsWatched(const std::string& uid) const {
  return pods_.contains(uid) && !strays_.contains(uid);
}

bool Books::IsBookedOn(const std::string& uid, const std::string& node) const {
  const placement::Booking* booking = cluster_.FindBooking(uid);
  return booking != nullptr && booking->node == node;
}

void Books::SetSource(const std::string& uid, Pod& pod, Source source) {
  if (source != Source::kHold) holds_.erase(uid);
  if (source != Source::kClaim) claims_.erase(uid);
  if (source != Source::kNone) refused_.erase(uid);
  pod.source = source;
}

void Books::Release(const std::string& uid, Pod& pod) {
  if (const placement::Booking* booking = cluster_.FindBooking(uid))
    residents_.Forget(booking->node, uid);
  Rebook(uid, [&] { cluster_.Release(uid); });
  SetSource(uid, pod, Source::kNone);
  ApplyReservations();
}

void Books::Erase(const std::string& uid) {
  const auto found = pods_.find(uid);
  if (found == pods_.end()) return;
  DropReservation(uid);
  dismissed_.erase(uid);
  refused_.erase(uid);
  Release(uid, found->second);
  waiting_.Remove(uid);
  strays_.erase(uid);
  pods_.erase(found);
}

void Books::Expire(Time now) {
  std::vector<std::string> due;
  for (const auto& [uid, since] : holds_) {
    if (since + kHoldTime <= now) due.push_back(uid);
  }
  for (const std::string& uid : std::exchange(due, {})) Release(uid, pods_.at(uid));
  for (const auto& [uid, asked] : strays_) {
    if (asked + kStrayTime <= now && !claims_.contains(uid)) due.push_back(uid);
  }
  for (const std::string& uid : std::exchange(due, {})) Erase(uid);
  for (const auto& [uid, reservation] : reservations_) {
    if (reservation.unseen_since.value_or(now) + kStrayTime <= now) due.push_back(uid);
  }
  for (const std::string& uid : due) DropReservation(uid);
}

std::vector<PodId> Books::Wake(Time now) {
  std::vector<PodId> woken =
      waiting_.Wake(cluster_, roster_, now, [this](const Applicant& pod) { ViewAs(&pod); });
  ViewAs(nullptr);
  return woken;
}

void Books::WakeFailed(const std::string& uid) {
  if (waiting_.contains(uid)) waiting_.Restore(pods_.at(uid).applicant);
}

}  // namespace aliquot::scheduler
