// What time does to the room that is kept for a pod.
#include <gtest/gtest.h>

#include "scheduler/core/books.h"

namespace aliquot::scheduler {
namespace {

// One full card, whose pod is being evicted for another.
class KeptRoom : public testing::Test {
 protected:
  KeptRoom() {
    node_.agent = {.phase = kube::AgentState::Phase::kServing};
    node_.inventory.cards = {
        {.capacity = {10, 8000, 100}, .vendor = "NVIDIA", .uuid = "card", .type = "A10"}};
    books_.SeeNode(node_);
    victim_.booking = BookingOf("victim");
    victim_.tenure = {.created = "", .labels = "", .grace_seconds = 30};
    victim_.health.state = PodHealth::State::kTerminating;
    books_.SeePod(victim_);

    placement::Request request;
    request.uid = waiter_.id.uid;
    request.vendor = "NVIDIA";
    request.containers = {{.cards = 1, .memory = 8000}};
    waiter_.wants_cards = true;
    waiter_.applicant = std::make_shared<Applicant>(
        Applicant{.id = waiter_.id, .request = request, .priority = 1, .may_preempt = true});
    books_.SeePod(waiter_);
    EXPECT_TRUE(books_.Reserve(waiter_.applicant, room_, now_));
  }

  static placement::Booking BookingOf(const std::string& uid) {
    return {uid, "", {}, "node", {{placement::Role::kRegular, {{"card", "NVIDIA", 8000, 0}}}}};
  }

  void Show(std::optional<ReservationView> room) {
    waiter_.reservation = std::move(room);
    books_.SeePod(waiter_);
  }

  // How long it takes until the reservation is found not to serve.
  std::chrono::seconds Lasts() {
    Show(room_);
    std::chrono::seconds time{};
    for (now_ += kReviewInterval; time < std::chrono::hours(1) && !books_.TakeSuit(now_ + time);) {
      time += kReviewInterval;
    }
    return time;
  }

  Books books_;
  Time now_;
  NodeView node_{.traits = {"node", {}, {}}};
  PodView victim_{{"", "victim", "victim"}, "node"};
  PodView waiter_{{"", "waiter", "waiter"}};
  const ReservationView room_{"text", BookingOf("waiter")};
};

TEST_F(KeptRoom, AVictimThatDoesNotEndIsGivenUpOn) {
  EXPECT_EQ(Lasts(), std::chrono::seconds(30) + kOverstayTime);
}

TEST_F(KeptRoom, APodThatDoesNotComeLosesIt) {
  books_.ForgetPod(victim_.id);
  EXPECT_EQ(Lasts(), kUnclaimedTime);
}

TEST_F(KeptRoom, AnAgentHasTimeToRestart) {
  node_.agent = {.phase = kube::AgentState::Phase::kDraining};
  books_.SeeNode(node_);
  EXPECT_EQ(Lasts(), kUnclaimedTime);
}

TEST_F(KeptRoom, AWatchThatLagsNeitherEndsNorRevivesIt) {
  Show(std::nullopt);
  EXPECT_TRUE(books_.IsReserved("waiter"));
  books_.Dismiss("waiter");
  Show(room_);
  EXPECT_FALSE(books_.IsReserved("waiter"));
  EXPECT_EQ(books_.cluster().FindNode("node")->rooms()[0].booked.memory, 8000);
}

TEST_F(KeptRoom, OneThatIsNeverWrittenEnds) {
  books_.Expire(now_ + kStrayTime);
  EXPECT_FALSE(books_.IsReserved("waiter"));
}

}  // namespace
}  // namespace aliquot::scheduler
