// Everything that the scheduler decides, with no I/O and no clock (docs/scheduler.md).
//
// A pod's booking comes from one of four sources, each of which displaces those before it:
//
//   foreign  HAMi has written a booking on the pod, and not bound it yet.
//   hold     Our guess at the node that kube-scheduler will choose. It binds in the background and
//            asks about the next pod meanwhile, which must not be offered the same room. A hold
//            runs out by itself, and gives way to any bind.
//   claim    A Binding was or is being sent. It stays until the watch or a check shows the truth.
//   bound    The watch has shown the pod on its node.
//
// A pod that has had others evicted also has a reservation: a second booking, of the room that they
// will leave. It counts against every pod but its owner and those of higher priority.
//
// Not thread-safe.
#pragma once

#include "scheduler/core/residents.h"
#include "scheduler/core/resizing.h"
#include "scheduler/core/waiting_list.h"

namespace aliquot::scheduler {

inline constexpr std::chrono::seconds kHoldTime{2};

// While guesses have been wrong lately, filter waits this long for the bind before it.
inline constexpr std::chrono::milliseconds kBindPatience{100};

// The API server is told to give up on a Binding after kBindTimeout. One that has gone unanswered
// is taken to be able to land for kDoubtTime more.
inline constexpr std::chrono::seconds kBindTimeout{10};
inline constexpr std::chrono::seconds kDoubtTime{20};

// Between checks of a claim.
inline constexpr std::chrono::seconds kCheckInterval{5};

// How long a pod is remembered that the watch has never shown, and so will never take away.
inline constexpr std::chrono::seconds kStrayTime{60};

// A step of a resize is written again if the watch has not shown it by then.
inline constexpr std::chrono::seconds kResizeRetryTime{2};

// Between looks at whether a reservation can still serve its pod.
inline constexpr std::chrono::seconds kReviewInterval{1};

// How long room is kept for a pod that does not come for it. kube-scheduler backs off for 10 s.
inline constexpr std::chrono::seconds kUnclaimedTime{30};

enum class BindOutcome : uint8_t {
  kDone,
  kRefused,   // This attempt changed nothing.
  kConflict,  // The pod is bound already, perhaps by this very attempt, or it is going.
  kUnknown,
};

class Books {
 public:
  using Ticket = uint64_t;

  // Of a pod's last filter.
  struct Tally {
    size_t offered = 0;
    size_t fitting = 0;
  };

  struct Decision {
    std::string refusal = {};  // Empty if the Binding is to be sent.
    bool conflict = false;     // The refusal is that the pod has a node already.
    Ticket ticket = 0;
    std::vector<placement::ContainerSlices> containers = {};
    bool has_agent = false;
    Tally tally = {};
    std::shared_ptr<const Applicant> applicant = {};
    bool swappable = false;
  };

  // A pod to be read from the API server.
  struct Check {
    PodId pod;
    Ticket last_attempt;
    Time asked;
  };

  // A pod for which victims are to be sought.
  struct Suit {
    std::shared_ptr<const Applicant> pod;
    // That kube-scheduler offered it: first those where pods are ending, then by lowest priority.
    std::vector<std::string> nodes = {};
    bool reserved = false;  // Its reservation no longer serves, and ends unless victims are found.
  };

  // While it lasts, the cluster is as that pod finds it, which must outlive it.
  class Viewpoint {
   public:
    Viewpoint(Books& books, const Applicant& pod) : books_(books) { books_.ViewAs(&pod); }
    Viewpoint(const Viewpoint&) = delete;
    Viewpoint& operator=(const Viewpoint&) = delete;
    ~Viewpoint() { books_.ViewAs(nullptr); }

   private:
    Books& books_;
  };

  explicit Books(NodeRules rules = {}) : roster_(std::move(rules)) {}

  // What the watches show. Those for pods return the nodes whose agent has changed.
  void SeeNode(NodeView node);
  void ForgetNode(const std::string& name);
  void SeeQuota(placement::Quota quota);
  void ForgetQuota(const std::string& name_space, const std::string& name);
  std::vector<std::string> SeePod(const PodView& view);
  std::vector<std::string> ForgetPod(const PodId& id);

  // The pod wants cards. If none of the nodes fits, it waits from now on.
  Judgement Filter(const std::shared_ptr<const Applicant>& applicant, Names nodes, Time now);

  // Only one node gets the top score, which is where the pod is then held.
  std::vector<int> Prioritize(const std::shared_ptr<const Applicant>& applicant, Names nodes,
                              Time now);

  // Until when a filter had better wait for the binds of other pods. It may have passed.
  Time Patience(const std::string& uid) const;

  // Whether a pod that Filter has refused would fit if no other pod were held. If so, it has
  // nobody evicted unless Filter refuses it again.
  bool FitsWithoutHolds(const Applicant& applicant, Names nodes);

  // Bind needs a pod that Filter, Prioritize or Introduce has been given.
  bool Knows(const PodId& id) const;
  void Introduce(const std::shared_ptr<const Applicant>& applicant, Time now);

  // Fits again and claims. EndBind must follow unless it is refused.
  Decision BeginBind(const std::string& uid, const std::string& node);
  void EndBind(const std::string& uid, Ticket ticket, BindOutcome outcome, Time now);

  // Claims that the watch has not settled. `found` is null if no pod has that name.
  std::vector<Check> TakeChecks(Time now, size_t most);
  void Checked(const Check& check, const PodView* found);

  // The next write that some pod's resize needs. What it adds is booked from now on.
  std::optional<ResizeStep> TakeResizeStep(placement::SwapFactor factor, Time now);
  void ResizeNotWritten(const ResizeStep& step);  // For certain, and the pod has not changed.

  // The most urgent pod that Filter has refused or whose reservation has failed.
  std::optional<Suit> TakeSuit(Time now);

  // A closed node has no cards in its scene.
  Scene SceneFor(const Applicant& pod, const std::string& node, Time now);
  placement::Allowance QuotaFor(const Applicant& pod);

  // Before its annotation is written. False if the pod no longer waits.
  bool Reserve(const std::shared_ptr<const Applicant>& pod, ReservationView room, Time now);

  // Before its annotation is removed.
  void Dismiss(const std::string& uid);

  bool IsReserved(const std::string& uid) const { return reservations_.contains(uid); }
  void NoteEvicted(const std::string& node, const std::string& uid) {
    residents_.NoteEvicted(node, uid);
  }

  // Ends the holds and forgets the strays whose time is up.
  void Expire(Time now);

  std::vector<PodId> Wake(Time now);
  void WakeFailed(const std::string& uid);

  bool IsWatched(const std::string& uid) const;
  size_t pods() const { return pods_.size(); }
  size_t holds() const { return holds_.size(); }
  const placement::Cluster& cluster() const { return cluster_; }
  const Roster& roster() const { return roster_; }
  const WaitingList& waiting() const { return waiting_; }

 private:
  enum class Source : uint8_t { kNone, kForeign, kHold, kClaim, kBound };

  struct Pod {
    Source source = Source::kNone;
    bool adopted = false;  // Our kube-scheduler has asked about it, so HAMi's booking is void.
    std::shared_ptr<const Applicant> applicant;
    Tally tally;
  };

  struct Claim {
    std::vector<Ticket> in_flight;
    Ticket last_attempt = 0;
    bool needs_check = false;  // Not every attempt is known to have changed nothing.
    Time may_land_until = {};
    Time check_at = {};
    bool turned_away = false;  // Filter has refused it other nodes for this claim's sake.
  };

  struct Resize {
    PodView pod;
    std::optional<ResizeStep> sent = {};
    bool repeated = false;  // An earlier attempt may have landed.
    Time due = {};
  };

  struct Reservation {
    std::shared_ptr<const Applicant> pod;
    ReservationView room;
    std::optional<Time> unseen_since = {};  // Until the watch shows it, what it shows is older.
    std::optional<Time> unclaimed_since = {};
    Time review_at = {};
    bool offered = true;  // kube-scheduler still offers the pod that node.
    bool booked = false;
  };

  struct Refused {
    Suit suit;
    Time since;
  };

  // In books_preempting.cc.
  void NoteRefusal(const Pod& pod, Names nodes, Time now);
  std::set<std::string> NodesAwaitingLower(int64_t priority) const;
  std::optional<Suit> Review(Reservation& reservation, Time now);
  void SeeReservation(const PodView& view);
  void SetReservation(Reservation reservation);
  void DropReservation(const std::string& uid);
  void ViewAs(const Applicant* pod);
  void ApplyReservations();

  // In books_resizing.cc.
  void NoteResize(const PodView& view);
  bool MayFitSoon(const PodView& pod, placement::SwapFactor factor);

  Pod& Adopt(const std::shared_ptr<const Applicant>& applicant, Time now);
  Judgement Judge(const Pod& pod, Names nodes) const;
  void Hold(Pod& pod, const std::string& node, Time now);
  placement::Verdict CommitBeforeHolds(const placement::Request& request, const std::string& node);
  std::vector<placement::Booking> SetHoldsAside(const std::string& except);
  bool IsBookedOn(const std::string& uid, const std::string& node) const;
  void SetSource(const std::string& uid, Pod& pod, Source source);
  void Release(const std::string& uid, Pod& pod);
  void DropClaim(const std::string& uid);
  void Erase(const std::string& uid);
  std::vector<std::string> Reopen(std::vector<std::string> nodes);

  // Runs `change`, and tells the waiting list if the pod has left room by it.
  template <typename Change>
  void Rebook(const std::string& uid, const Change& change);

  placement::Cluster cluster_;
  Roster roster_;
  WaitingList waiting_;
  Residents residents_;

  std::unordered_map<std::string, Pod> pods_;  // By UID, as are the other maps.
  std::map<std::string, Time> holds_;          // Since when.
  std::map<std::string, Claim> claims_;
  std::map<std::string, Time> strays_;  // When each was last asked about.
  std::map<std::string, Resize> resizes_;
  std::map<std::string, Reservation> reservations_;
  std::map<std::string, std::string> dismissed_;  // Ended ones, which the watch may still show.
  std::map<std::string, Refused> refused_;
  const Applicant* viewer_ = nullptr;
  Ticket tickets_ = 0;
  int distrust_ = 0;  // How many more guesses must be right before filter stops waiting.
};

template <typename Change>
void Books::Rebook(const std::string& uid, const Change& change) {
  const placement::Booking* before = cluster_.FindBooking(uid);
  if (before == nullptr) return static_cast<void>(change());
  const std::string node = before->node;
  const std::string name_space = before->name_space;
  const placement::Footprint footprint(*before);
  change();
  const placement::Booking* after = cluster_.FindBooking(uid);
  if (after != nullptr && after->node == node && placement::Footprint(*after) == footprint) return;
  if (roster_.Find(node) != nullptr) waiting_.NoteRoomOn(node);
  waiting_.NoteQuotaIn(name_space);
}

}  // namespace aliquot::scheduler
