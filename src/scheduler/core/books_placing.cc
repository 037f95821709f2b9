// The part of Books that answers kube-scheduler.
#include "scheduler/core/books.h"

namespace aliquot::scheduler {
namespace {

using placement::Booking;
using placement::kMaxScore;
using placement::Verdict;

constexpr int kRightGuessesToTrust = 50;

}  // namespace

Books::Pod& Books::Adopt(const std::shared_ptr<const Applicant>& applicant, Time now) {
  const std::string& uid = applicant->id.uid;
  const auto [found, added] = pods_.try_emplace(uid);
  if (added || strays_.contains(uid)) strays_[uid] = now;
  Pod& pod = found->second;
  pod.adopted = true;
  pod.applicant = applicant;
  if (pod.source < Source::kClaim) Release(uid, pod);
  return pod;
}

void Books::Introduce(const std::shared_ptr<const Applicant>& applicant, Time now) {
  Adopt(applicant, now);
}

bool Books::Knows(const PodId& id) const {
  const auto found = pods_.find(id.uid);
  if (found == pods_.end()) return false;
  const Pod& pod = found->second;
  return pod.source == Source::kBound || (pod.adopted && pod.applicant->id == id);
}

Judgement Books::Judge(const Pod& pod, Names nodes) const {
  Judgement judgement;
  const placement::Request& request = pod.applicant->request;
  if (pod.source == Source::kClaim) {
    // A pod has one booking, and the earlier Binding may still make this one true.
    const std::string& claimed = cluster_.FindBooking(request.uid)->node;
    const std::string* closed = roster_.WhyClosed(claimed);
    const std::string elsewhere = "an earlier bind to " + claimed + " may have taken effect";
    for (const std::string& node : nodes) {
      if (node == claimed && closed == nullptr) {
        judgement.Add({});
      } else {
        judgement.Refuse(node == claimed ? *closed : elsewhere);
      }
    }
    return judgement;
  }
  const std::vector<Verdict> verdicts = cluster_.Filter(request, nodes);
  for (size_t node = 0; node < nodes.size(); ++node) {
    if (const std::string* closed = roster_.WhyClosed(nodes[node])) {
      judgement.Refuse(*closed);
    } else {
      judgement.Add(verdicts[node]);
    }
  }
  return judgement;
}

Judgement Books::Filter(const std::shared_ptr<const Applicant>& applicant, Names nodes, Time now) {
  const std::string& uid = applicant->id.uid;
  const Viewpoint viewpoint(*this, *applicant);
  Pod& pod = Adopt(applicant, now);
  refused_.erase(uid);
  Judgement judgement = Judge(pod, nodes);
  pod.tally = {judgement.size(), judgement.fitting()};
  if (pod.source == Source::kClaim) claims_.at(uid).turned_away = judgement.fitting() == 0;
  if (pod.source != Source::kNone) return judgement;
  if (judgement.fitting() == 0) {
    waiting_.Add(applicant, judgement, nodes);
    NoteRefusal(pod, nodes, now);
    return judgement;
  }
  waiting_.Remove(uid);
  // kube-scheduler asks for no scores if there is no choice.
  for (size_t node = 0; judgement.fitting() == 1 && node < nodes.size(); ++node) {
    if (judgement.fits(node)) Hold(pod, nodes[node], now);
  }
  return judgement;
}

std::vector<int> Books::Prioritize(const std::shared_ptr<const Applicant>& applicant, Names nodes,
                                   Time now) {
  const Viewpoint viewpoint(*this, *applicant);
  Pod& pod = Adopt(applicant, now);
  std::vector<int> scores = cluster_.Prioritize(applicant->request, nodes);
  // kube-scheduler settles a tie by chance, which would spoil the guess and scatter a burst.
  size_t best = nodes.size();
  for (size_t node = 0; node < nodes.size(); ++node) {
    if (scores[node] != kMaxScore) continue;
    scores[node] = kMaxScore - 1;
    if (best == nodes.size() || nodes[node] < nodes[best]) best = node;
  }
  if (best == nodes.size()) return scores;
  scores[best] = kMaxScore;
  if (pod.source == Source::kNone) Hold(pod, nodes[best], now);
  return scores;
}

void Books::Hold(Pod& pod, const std::string& node, Time now) {
  const placement::Request& request = pod.applicant->request;
  if (!cluster_.Commit(request, node).fits()) return;
  waiting_.Remove(request.uid);
  SetSource(request.uid, pod, Source::kHold);
  holds_[request.uid] = now;
}

Time Books::Patience(const std::string& uid) const {
  Time until;
  if (distrust_ == 0) return until;
  for (const auto& [held, since] : holds_) {
    if (held != uid) until = std::max(until, since + kBindPatience);
  }
  return until;
}

std::vector<Booking> Books::SetHoldsAside(const std::string& except) {
  std::vector<Booking> aside;
  for (const auto& [uid, since] : holds_) {
    if (uid == except) continue;
    aside.push_back(*cluster_.FindBooking(uid));
    cluster_.Release(uid);
  }
  ApplyReservations();  // Those whose pods were held in them.
  return aside;
}

bool Books::FitsWithoutHolds(const Applicant& applicant, Names nodes) {
  if (holds_.empty()) return false;
  const Viewpoint viewpoint(*this, applicant);
  const std::vector<Booking> aside = SetHoldsAside(applicant.id.uid);
  const bool fits = Judge(pods_.at(applicant.id.uid), nodes).fitting() > 0;
  for (const Booking& hold : aside) cluster_.Book(hold);
  if (fits) refused_.erase(applicant.id.uid);
  return fits;
}

// The holds that no longer fit beside the pod end.
Verdict Books::CommitBeforeHolds(const placement::Request& request, const std::string& node) {
  Verdict verdict = cluster_.Commit(request, node);
  if (verdict.fits()) return verdict;
  const std::vector<Booking> aside = SetHoldsAside(request.uid);
  verdict = cluster_.Commit(request, node);
  for (const Booking& hold : aside) {
    cluster_.Book(hold);
    ApplyReservations();
    if (!verdict.fits()) continue;
    Pod& pod = pods_.at(hold.uid);
    Rebook(hold.uid, [&] {
      if (!cluster_.Commit(pod.applicant->request, hold.node).fits()) Release(hold.uid, pod);
    });
  }
  return verdict;
}

Books::Decision Books::BeginBind(const std::string& uid, const std::string& node) {
  Pod& pod = pods_.at(uid);
  if (pod.source == Source::kBound) return {"the pod is bound already", /*conflict=*/true};
  if (pod.source == Source::kClaim && !IsBookedOn(uid, node)) {
    return {"an earlier bind to " + cluster_.FindBooking(uid)->node + " may have taken effect",
            /*conflict=*/true};
  }
  if (pod.source == Source::kHold) {
    distrust_ = IsBookedOn(uid, node) ? std::max(distrust_ - 1, 0) : kRightGuessesToTrust;
  }
  const Viewpoint viewpoint(*this, *pod.applicant);
  std::string refusal;
  if (const std::string* closed = roster_.WhyClosed(node)) {
    refusal = *closed;
  } else if (pod.source != Source::kClaim) {
    Rebook(uid, [&] { refusal = ToString(CommitBeforeHolds(pod.applicant->request, node)); });
  }
  if (!refusal.empty()) {
    if (pod.source == Source::kHold) Release(uid, pod);
    return {"the pod does not fit " + node + ": " + refusal};
  }
  waiting_.Remove(uid);
  SetSource(uid, pod, Source::kClaim);
  Claim& claim = claims_[uid];
  claim.in_flight.push_back(claim.last_attempt = ++tickets_);
  const Roster::Entry* entry = roster_.Find(node);
  return {.ticket = tickets_,
          .containers = cluster_.FindBooking(uid)->containers,
          .has_agent = entry != nullptr && entry->view.agent,
          .tally = pod.tally,
          .applicant = pod.applicant,
          .swappable = cluster_.FindBooking(uid)->swappable};
}

void Books::EndBind(const std::string& uid, Ticket ticket, BindOutcome outcome, Time now) {
  const auto found = claims_.find(uid);
  if (found == claims_.end() || std::erase(found->second.in_flight, ticket) == 0) return;
  Claim& claim = found->second;
  claim.check_at = outcome == BindOutcome::kDone ? now + kCheckInterval : now;
  if (outcome == BindOutcome::kUnknown) claim.may_land_until = now + kDoubtTime;
  if (outcome != BindOutcome::kRefused) claim.needs_check = true;
  if (!claim.needs_check && claim.in_flight.empty()) DropClaim(uid);
}

void Books::DropClaim(const std::string& uid) {
  Pod& pod = pods_.at(uid);
  const bool turned_away = claims_.at(uid).turned_away;
  Release(uid, pod);
  if (turned_away) waiting_.Restore(pod.applicant);
}

std::vector<Books::Check> Books::TakeChecks(Time now, size_t most) {
  std::vector<Check> checks;
  for (auto& [uid, claim] : claims_) {
    if (checks.size() == most) break;
    if (!claim.in_flight.empty() || claim.check_at > now) continue;
    claim.check_at = now + kCheckInterval;
    checks.push_back({pods_.at(uid).applicant->id, claim.last_attempt, now});
  }
  return checks;
}

void Books::Checked(const Check& check, const PodView* found) {
  const std::string& uid = check.pod.uid;
  const auto claim = claims_.find(uid);
  if (claim == claims_.end()) return;
  if (found == nullptr || found->id.uid != uid || found->ended) {
    Erase(uid);
  } else if (found->node.empty()) {
    const bool settled = claim->second.last_attempt == check.last_attempt &&
                         claim->second.may_land_until <= check.asked;
    if (settled) DropClaim(uid);
  } else if (found->booking) {
    // It stays a claim, since a watch that never shows the pod will not show its end either.
    claim->second.needs_check = true;
    Rebook(uid, [&] { cluster_.Book(*found->booking); });
  } else if (!IsBookedOn(uid, found->node)) {
    Release(uid, pods_.at(uid));
  }
}

}  // namespace aliquot::scheduler
