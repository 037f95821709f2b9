// The part of Books that says who may preempt, and keeps the room for those who have.
#include "scheduler/core/books.h"

namespace aliquot::scheduler {
namespace {

std::string KeyOfReservation(const std::string& uid) { return "reservation/" + uid; }

}  // namespace

void Books::ViewAs(const Applicant* pod) {
  viewer_ = pod;
  ApplyReservations();
}

void Books::ApplyReservations() {
  for (auto& [uid, reservation] : reservations_) {
    const bool yields = viewer_ != nullptr &&
                        (viewer_->id.uid == uid || viewer_->priority > reservation.pod->priority);
    const bool counts = !yields && !IsBookedOn(uid, reservation.room.booking.node);
    if (counts == reservation.booked) continue;
    reservation.booked = counts;
    if (counts) {
      cluster_.Book(reservation.room.booking);
    } else {
      cluster_.Release(reservation.room.booking.uid);
    }
  }
}

void Books::SetReservation(Reservation reservation) {
  const std::string uid = reservation.pod->id.uid;
  DropReservation(uid);
  refused_.erase(uid);
  reservation.room.booking.uid = KeyOfReservation(uid);
  reservations_[uid] = std::move(reservation);
  ApplyReservations();
}

void Books::DropReservation(const std::string& uid) {
  const auto dropped = reservations_.extract(uid);
  if (!dropped) return;
  const placement::Booking& booking = dropped.mapped().room.booking;
  cluster_.Release(booking.uid);
  if (roster_.Find(booking.node) != nullptr) waiting_.NoteRoomOn(booking.node);
  waiting_.NoteQuotaIn(booking.name_space);
}

void Books::SeeReservation(const PodView& view) {
  const std::string& uid = view.id.uid;
  if (!view.node.empty() || view.health.state == PodHealth::State::kTerminating) {
    return DropReservation(uid);
  }
  if (const auto kept = reservations_.find(uid); kept != reservations_.end()) {
    Reservation& reservation = kept->second;
    const bool same = view.reservation && view.reservation->text == reservation.room.text;
    if (same) reservation.unseen_since.reset();
    if (same || reservation.unseen_since) return;
  }
  const auto dismissed = dismissed_.find(uid);
  if (!view.reservation ||
      (dismissed != dismissed_.end() && dismissed->second == view.reservation->text)) {
    return DropReservation(uid);
  }
  SetReservation({view.applicant, *view.reservation});
}

bool Books::Reserve(const std::shared_ptr<const Applicant>& pod, ReservationView room, Time now) {
  const auto found = pods_.find(pod->id.uid);
  if (found == pods_.end() || found->second.source != Source::kNone) return false;
  SetReservation({.pod = pod,
                  .room = std::move(room),
                  .unseen_since = now,
                  .review_at = now + kReviewInterval});
  return true;
}

void Books::Dismiss(const std::string& uid) {
  const auto found = reservations_.find(uid);
  if (found == reservations_.end()) return;
  dismissed_[uid] = found->second.room.text;
  DropReservation(uid);
}

// Where a pod of lower priority is on its way, and cannot be evicted yet.
std::set<std::string> Books::NodesAwaitingLower(int64_t priority) const {
  std::set<std::string> nodes;
  const auto add = [&](const std::string& uid) {
    if (pods_.at(uid).applicant->priority < priority) nodes.insert(cluster_.FindBooking(uid)->node);
  };
  for (const auto& [uid, since] : holds_) add(uid);
  for (const auto& [uid, claim] : claims_) add(uid);
  return nodes;
}

void Books::NoteRefusal(const Pod& pod, Names nodes, Time now) {
  const Applicant& applicant = *pod.applicant;
  if (!applicant.may_preempt) return;
  if (const auto kept = reservations_.find(applicant.id.uid); kept != reservations_.end()) {
    Reservation& reservation = kept->second;
    reservation.pod = pod.applicant;
    reservation.offered = nodes.size() >= kLeastSample ||
                          std::ranges::count(nodes, reservation.room.booking.node) > 0;
    return;
  }
  const std::set<std::string> awaiting = NodesAwaitingLower(applicant.priority);
  if (residents_.Lowest() >= applicant.priority && awaiting.empty()) return;
  Suit suit{pod.applicant};
  bool has_lower = false;
  for (const std::string& node : nodes) {
    const bool lower = residents_.Lowest(node) < applicant.priority || awaiting.contains(node);
    has_lower = has_lower || lower;
    // A pod that is ending may spare all victims, whatever its priority.
    if (lower || residents_.HasLeaving(node)) suit.nodes.push_back(node);
  }
  if (has_lower) refused_[applicant.id.uid] = {std::move(suit), now};
}

Scene Books::SceneFor(const Applicant& pod, const std::string& node, Time now) {
  if (roster_.WhyClosed(node) != nullptr) return {node, {}};
  const Viewpoint viewpoint(*this, pod);
  return residents_.SceneOf(node, pod.priority, cluster_, now);
}

placement::Allowance Books::QuotaFor(const Applicant& pod) {
  const Viewpoint viewpoint(*this, pod);
  return cluster_.QuotaLeft(pod.request);
}

std::optional<Books::Suit> Books::Review(Reservation& reservation, Time now) {
  const Applicant& pod = *reservation.pod;
  const std::string& node = reservation.room.booking.node;
  Suit give_up{reservation.pod, {}, /*reserved=*/true};
  const Roster::Entry* entry = roster_.Find(node);
  if (entry == nullptr || !reservation.offered ||
      Obstacle(pod.constraints, entry->view.traits) != nullptr) {
    return give_up;
  }
  // A closed node is waited for as the pod is, since its agent may only be restarting.
  if (roster_.WhyClosed(node) == nullptr) {
    Scene scene = SceneFor(pod, node, now);
    placement::Fitter fitter(pod.request, QuotaFor(pod));
    if (!fitter.Judge(scene.node).fits()) {
      reservation.unclaimed_since.reset();
      for (const placement::Occupant& each : scene.occupants) {
        if (each.standing == placement::Occupant::Standing::kLeaving)
          scene.node.Refund(each.footprint);
      }
      if (fitter.Judge(scene.node).fits()) return std::nullopt;
      return Suit{reservation.pod, {node}, /*reserved=*/true};
    }
  }
  const Time since = reservation.unclaimed_since.emplace(reservation.unclaimed_since.value_or(now));
  if (now - since < kUnclaimedTime) return std::nullopt;
  return give_up;
}

std::optional<Books::Suit> Books::TakeSuit(Time now) {
  for (auto& [uid, reservation] : reservations_) {
    if (reservation.review_at > now || pods_.at(uid).source != Source::kNone) continue;
    reservation.review_at = now + kReviewInterval;
    if (std::optional<Suit> suit = Review(reservation, now)) return suit;
  }
  const auto first = std::ranges::min_element(refused_, {}, [](const auto& entry) {
    return std::pair(-entry.second.suit.pod->priority, entry.second.since);
  });
  if (first == refused_.end()) return std::nullopt;
  if (now < first->second.since + kHoldTime &&
      !NodesAwaitingLower(first->second.suit.pod->priority).empty()) {
    return std::nullopt;
  }
  Suit suit = std::move(refused_.extract(first).mapped().suit);
  std::vector<std::tuple<bool, int64_t, std::string>> ranked;
  ranked.reserve(suit.nodes.size());
  for (std::string& node : suit.nodes)
    ranked.emplace_back(!residents_.HasLeaving(node), residents_.Lowest(node), std::move(node));
  std::ranges::sort(ranked);
  for (size_t each = 0; each < ranked.size(); ++each)
    suit.nodes[each] = std::get<std::string>(std::move(ranked[each]));
  return suit;
}

}  // namespace aliquot::scheduler
