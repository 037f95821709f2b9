// Random histories of an API server, a kube-scheduler and watches that lag, played against Books.
#include "scheduler/core/books.h"

#include <gtest/gtest.h>

#include <deque>
#include <functional>
#include <list>
#include <random>
#include <utility>

namespace aliquot::scheduler {
namespace {

using placement::Booking;
using placement::Load;
using namespace std::chrono_literals;

constexpr Load kCard = {3, 8000, 100};
constexpr int kCardsPerNode = 2;
constexpr int64_t kHighestQuota = 12'000;
constexpr const char* kCapped = "capped";  // The namespace with a quota.

std::string CardOf(const std::string& node, int index) { return node + std::to_string(index); }

NodeView NewNode(const std::string& name, bool serving) {
  using Phase = kube::AgentState::Phase;
  NodeView view{.traits = {name, {}, {}}};
  view.agent = {.phase = serving ? Phase::kServing : Phase::kDraining};
  for (int card = 0; card < kCardsPerNode; ++card) {
    view.inventory.cards.push_back({.capacity = kCard,
                                    .index = card,
                                    .vendor = "NVIDIA",
                                    .uuid = CardOf(name, card),
                                    .type = "A10"});
  }
  return view;
}

std::shared_ptr<Applicant> NewApplicant(const PodId& id, const placement::Ask& ask) {
  placement::Request request;
  request.uid = id.uid;
  request.name_space = id.name_space;
  request.vendor = "NVIDIA";
  request.containers = {ask};
  return std::make_shared<Applicant>(Applicant{id, request});
}

// How often the histories met what they are there for.
struct Coverage {
  int bound = 0;
  int landed_after_doubt = 0;
  int binds_refused = 0;
  int woken = 0;
  int left_waiting = 0;
};

class History {
 public:
  History(unsigned seed, Coverage& coverage) : random_(seed), coverage_(coverage) {
    for (const std::string& node : names_) serving_[node] = true;
    Restart();
  }

  void Disturb(int steps) {
    faulty_ = true;
    for (int step = 0; step < steps; ++step) Step();
  }

  // Faults end, and kube-scheduler asks only about pods that it has not given up on.
  void Settle() {
    faulty_ = false;
    for (int quiet = 0, round = 0; quiet < 6; ++round) {
      ASSERT_LT(round, 200) << "pods are woken for ever";
      const auto is_active = [](const Pod& pod) { return pod.pending() && !pod.asleep; };
      const bool busy = std::ranges::any_of(pods_, is_active) || !bindings_.empty();
      quiet = busy ? 0 : quiet + 1;
      Deliver(watch_.size());
      for (Pod& pod : pods_) {
        if (is_active(pod) && pod.chosen.empty()) Ask(pod);
        Bind(pod);
      }
      for (Binding& binding : bindings_) Process(binding);
      while (!bindings_.empty()) OnAny(bindings_, &History::Answer);
      while (!reads_.empty()) OnAny(reads_, &History::Read);
      Pass(busy ? 2s : 15s);
    }
  }

  void ExpectBooksAreTrue() const {
    EXPECT_EQ(books_->holds(), 0U);
    EXPECT_EQ(books_->pods(), std::ranges::count(pods_, false, &Pod::gone));
    EXPECT_EQ(books_->waiting().size(), std::ranges::count_if(pods_, &Pod::pending));
    for (const std::string& node : names_) {
      for (int card = 0; card < kCardsPerNode; ++card) {
        const Load booked = books_->cluster().FindNode(node)->rooms()[size_t(card)].booked;
        EXPECT_TRUE(booked == Used(CardOf(node, card))) << CardOf(node, card);
      }
    }
    placement::Request request;
    request.name_space = kCapped;
    EXPECT_EQ(books_->cluster().QuotaLeft(request).memory, std::max<int64_t>(QuotaLeft(), 0));
  }

  void ExpectNoSleeperFits() {
    for (const Pod& pod : pods_) {
      if (!pod.pending()) continue;
      ++coverage_.left_waiting;
      for (const std::string& node : names_) {
        EXPECT_FALSE(Fits(pod, node)) << pod.id().uid << " sleeps, and fits " << node;
      }
    }
  }

  void DeleteAll() {
    for (Pod& pod : pods_) Delete(pod);
  }

 private:
  struct Pod {
    std::shared_ptr<const Applicant> applicant;
    std::optional<Booking> booking = {};  // These three are the API server's.
    bool turned_away = false;
    bool gone = false;
    bool asleep = false;  // These two are kube-scheduler's.
    std::string chosen = {};

    const PodId& id() const { return applicant->id; }
    bool pending() const { return !gone && !booking; }
  };

  struct Binding {
    Pod* pod;
    Books::Ticket ticket;
    Booking booking;
    std::optional<BindOutcome> result = {};
    std::optional<Time> doubted = {};  // When the binder gave up on it.
  };

  struct Reading {
    Books::Check check;
    std::optional<Pod> seen = {};
  };

  void Step() {
    const int kind = Below(100);
    if (kind < 8) return Create();
    if (kind < 12) return Delete(AnyPod());
    if (kind < 32) return Ask(AnyPod());
    if (kind < 46) return Bind(AnyPod());
    if (kind < 55) return OnAny(bindings_, &History::Process);
    if (kind < 64) return OnAny(bindings_, &History::Answer);
    if (kind < 72) return OnAny(reads_, &History::Read);
    if (kind < 84) return Deliver(random_() % 6);
    if (kind < 94) return Pass(std::chrono::milliseconds(Below(4) == 0 ? Below(25'000) : 300));
    if (kind < 96) return SetServing(names_[random_() % names_.size()], Below(3) != 0);
    if (kind < 98) return SetQuota(Below(4) * kHighestQuota / 3);
    if (kind < 99) return Relist();
    if (Below(3) == 0) Restart();
  }

  int Below(size_t bound) { return static_cast<int>(random_() % bound); }
  bool Fault(size_t one_in) { return faulty_ && Below(one_in) == 0; }

  Pod& AnyPod() {
    if (pods_.empty()) Create();
    const size_t among = Below(3) == 0 ? pods_.size() : std::min<size_t>(pods_.size(), 4);
    return pods_[pods_.size() - 1 - random_() % among];
  }

  Pod& PodOf(const PodId& id) { return pods_.at(std::stoul(id.uid)); }

  // `act` says whether it has finished with the item.
  template <typename Item>
  void OnAny(std::list<Item>& items, bool (History::*act)(Item&)) {
    if (items.empty()) return;
    const auto item = std::next(items.begin(), Below(items.size()));
    if ((this->*act)(*item)) items.erase(item);
  }

  // The truth, worked out afresh each time.

  Load Used(const std::string& card) const {
    Load used;
    for (const Pod& pod : pods_) {
      if (pod.gone || !pod.booking) continue;
      for (const placement::Slice& slice : pod.booking->containers[0].slices) {
        if (slice.uuid == card) used += {1, slice.memory, slice.cores};
      }
    }
    return used;
  }

  int64_t QuotaLeft() const {
    int64_t left = quota_;
    for (const Pod& pod : pods_) {
      const placement::Ask& ask = pod.applicant->request.containers[0];
      if (!pod.gone && pod.booking && pod.id().name_space == kCapped)
        left -= ask.cards * ask.memory;
    }
    return left;
  }

  static bool Holds(const Load& load) { return Max(load, kCard) == kCard; }

  bool Fits(const Pod& pod, const std::string& node) const {
    const placement::Ask& ask = pod.applicant->request.containers[0];
    int cards = 0;
    for (int card = 0; card < kCardsPerNode; ++card) {
      cards += Holds(Used(CardOf(node, card)) + ask.On(kCard)) ? 1 : 0;
    }
    const bool affords = pod.id().name_space != kCapped || ask.cards * ask.memory <= QuotaLeft();
    return serving_.at(node) && cards >= ask.cards && affords;
  }

  // The API server and its watches.

  static PodView ViewOf(const Pod& pod) {
    if (pod.booking) return {.id = pod.id(), .node = pod.booking->node, .booking = pod.booking};
    return {.id = pod.id(),
            .wants_cards = true,
            .turned_away = pod.turned_away ? "no room" : "",
            .applicant = pod.applicant};
  }

  void Publish(const Pod& pod) {
    watch_.emplace_back([this, pod] {
      if (!pod.gone) {
        shown_.insert(pod.id().uid);
        books_->SeePod(ViewOf(pod));
      } else if (shown_.erase(pod.id().uid) > 0) {
        books_->ForgetPod(pod.id());
      }
    });
  }

  void Deliver(size_t count) {
    for (; count > 0 && !watch_.empty(); --count) {
      watch_.front()();
      watch_.pop_front();
    }
  }

  // After a gap, the watch never shows a pod that came and went meanwhile.
  void Relist() {
    watch_.clear();
    for (const Pod& pod : pods_) Publish(pod);
    for (const std::string& node : names_) SetServing(node, serving_.at(node));
    SetQuota(quota_);
  }

  void Create() {
    const std::string uid = std::to_string(pods_.size());
    const PodId id{Below(3) == 0 ? kCapped : "free", "pod-" + uid, uid};
    const placement::Ask ask{.cards = Below(4) == 0 ? 2 : 1,
                             .memory = int64_t{1000} * (2 + Below(7)),
                             .cores = 10 + 25 * Below(3)};
    const auto applicant = NewApplicant(id, ask);
    applicant->priority = Below(2);
    if (Below(2) == 0) applicant->request.node_policy = placement::NodePolicy::kSpread;
    pods_.push_back({applicant});
    Publish(pods_.back());
  }

  void Delete(Pod& pod) {
    pod.gone = true;
    Publish(pod);
  }

  void SetServing(const std::string& node, bool serving) {
    serving_[node] = serving;
    if (Below(4) == 0) watch_.emplace_back([this, node] { books_->ForgetNode(node); });
    watch_.emplace_back([this, node, serving] { books_->SeeNode(NewNode(node, serving)); });
  }

  void SetQuota(int64_t memory) {
    quota_ = memory;
    watch_.emplace_back([this, memory] {
      books_->SeeQuota({kCapped, "q", {.memory = memory}, {}});
    });
  }

  bool Process(Binding& binding) {
    Pod& pod = *binding.pod;
    if (binding.result) return false;
    if (binding.doubted && now_ >= *binding.doubted + kDoubtTime) {
      binding.result = BindOutcome::kRefused;
    } else if (!pod.pending()) {
      binding.result = pod.gone ? BindOutcome::kRefused : BindOutcome::kConflict;
    } else {
      binding.result = BindOutcome::kDone;
      pod.booking = binding.booking;
      Publish(pod);
      ++coverage_.bound;
      coverage_.landed_after_doubt += binding.doubted ? 1 : 0;
      for (const placement::Slice& slice : pod.booking->containers[0].slices) {
        EXPECT_TRUE(Holds(Used(slice.uuid))) << slice.uuid << " is overbooked";
      }
      EXPECT_LE(quota_ - QuotaLeft(), kHighestQuota);
    }
    return false;
  }

  // kube-scheduler, whose own watch lags too: it may ask about a pod that is bound or gone.

  void Ask(Pod& pod) {
    const Judgement judgement = books_->Filter(pod.applicant, names_, now_);
    std::vector<std::string> fitting;
    for (size_t node = 0; node < names_.size(); ++node) {
      if (judgement.fits(node)) fitting.push_back(names_[node]);
    }
    pod.asleep = fitting.empty();
    pod.chosen.clear();
    if (pod.asleep) {
      books_->FitsWithoutHolds(*pod.applicant, names_);
      pod.turned_away = true;
      return Publish(pod);
    }
    pod.chosen = fitting[random_() % fitting.size()];
    if (fitting.size() == 1) return;
    const std::vector<int> scores = books_->Prioritize(pod.applicant, fitting, now_);
    if (!Fault(3)) pod.chosen = fitting[size_t(std::ranges::max_element(scores) - scores.begin())];
  }

  void Bind(Pod& pod) {
    const std::string node = std::exchange(pod.chosen, "");
    if (node.empty()) return;
    if (!books_->Knows(pod.id())) books_->Introduce(pod.applicant, now_);
    const Books::Decision decision = books_->BeginBind(pod.id().uid, node);
    coverage_.binds_refused += decision.refusal.empty() ? 0 : 1;
    if (!decision.refusal.empty()) return;
    const Booking booking{pod.id().uid, pod.id().name_space, {}, node, decision.containers};
    bindings_.push_back({&pod, decision.ticket, booking});
  }

  // The extender's own threads.

  bool Answer(Binding& binding) {
    if (binding.doubted) return binding.result.has_value();
    if (!binding.result && Fault(3)) binding.result = BindOutcome::kRefused;
    const bool lost = !binding.result || Fault(4);
    if (lost) binding.doubted = now_;
    books_->EndBind(binding.pod->id().uid, binding.ticket,
                    lost ? BindOutcome::kUnknown : *binding.result, now_);
    return !lost;
  }

  bool Read(Reading& reading) {
    if (!reading.seen) {
      reading.seen = PodOf(reading.check.pod);
      return Fault(5);
    }
    const PodView view = ViewOf(*reading.seen);
    books_->Checked(reading.check, reading.seen->gone ? nullptr : &view);
    return true;
  }

  void Pass(std::chrono::milliseconds time) {
    now_ += time;
    books_->Expire(now_);
    for (const Books::Check& check : books_->TakeChecks(now_, 100)) reads_.push_back({check});
    for (const PodId& pod : books_->Wake(now_)) {
      ++coverage_.woken;
      if (Fault(5)) {
        books_->WakeFailed(pod.uid);
      } else {
        PodOf(pod).asleep = false;
      }
    }
  }

  // It answers nothing before its lists are in.
  void Restart() {
    books_ = std::make_unique<Books>();
    bindings_.clear();
    reads_.clear();
    shown_.clear();
    Relist();
    Deliver(watch_.size());
  }

  std::mt19937 random_;
  Coverage& coverage_;
  bool faulty_ = true;
  Time now_ = Time() + 1h;

  const std::vector<std::string> names_ = {"a", "b", "c"};
  std::map<std::string, bool> serving_;
  int64_t quota_ = kHighestQuota;
  std::deque<Pod> pods_;  // The UID is the position.

  std::deque<std::function<void()>> watch_;
  std::set<std::string> shown_;
  std::list<Binding> bindings_;
  std::list<Reading> reads_;
  std::unique_ptr<Books> books_;
};

TEST(Books, NothingIsOverbookedNothingLeaksAndNoPodThatFitsSleeps) {
  Coverage coverage;
  for (unsigned seed = 1; seed <= 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    History history(seed, coverage);
    for (int spell = 0; spell < 3; ++spell) {
      history.Disturb(150);
      history.Settle();
      history.ExpectBooksAreTrue();
      history.ExpectNoSleeperFits();
    }
    history.DeleteAll();
    history.Settle();
    history.ExpectBooksAreTrue();
  }
  for (const int count : {coverage.bound, coverage.landed_after_doubt, coverage.binds_refused,
                          coverage.woken, coverage.left_waiting}) {
    EXPECT_GT(count, 100);
  }
}

// Random histories seldom meet these two.

TEST(Books, ACheckThatIsOlderThanTheLastBindFreesNothing) {
  const auto pod = NewApplicant({"free", "pod", "1"}, {.cards = 1, .memory = 1000});
  Books books;
  books.SeeNode(NewNode("a", /*serving=*/true));
  books.Introduce(pod, Time());
  books.EndBind("1", books.BeginBind("1", "a").ticket, BindOutcome::kUnknown, Time());
  const std::vector<Books::Check> checks = books.TakeChecks(Time() + kDoubtTime, 1);
  ASSERT_EQ(books.BeginBind("1", "a").refusal, "");
  const PodView unbound{pod->id};
  books.Checked(checks.at(0), &unbound);
  EXPECT_NE(books.cluster().FindBooking("1"), nullptr);
}

TEST(Books, APodThatLacksANodeAndThenQuotaIsWokenWhenItHasBoth) {
  const auto pod = NewApplicant({kCapped, "pod", "1"}, {.cards = 1, .memory = 1000});
  const std::vector<std::string> nodes = {"a"};
  Books books;
  ASSERT_EQ(books.Filter(pod, nodes, Time()).fitting(), 0U);
  books.SeeQuota({kCapped, "q", {.memory = 999}, {}});
  books.SeeNode(NewNode("a", /*serving=*/true));
  EXPECT_TRUE(books.Wake(Time()).empty());
  books.SeeQuota({kCapped, "q", {.memory = 1000}, {}});
  EXPECT_EQ(books.Wake(Time()), std::vector{pod->id});
}

}  // namespace
}  // namespace aliquot::scheduler
