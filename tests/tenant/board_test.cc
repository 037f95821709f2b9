#include "tenant/board.h"

#include <vector>

#include "core/checks.h"
#include "core/crash_point.h"
#include "core/size.h"
#include "tenant/child.h"
#include "tenant/draft.h"
#include "tenant/reservation.h"
#include "tenant/scratch.h"

namespace aliquot::tenant {
namespace {

using namespace test;

Record RecordFor(const Uuid& card) {
  Record record;
  record.card = card;
  return record;
}

class BoardTest : public testing::Test {
 protected:
  std::vector<Record> Read(const Uuid* card = nullptr) const {
    std::vector<Record> records;
    ForEachRecord(board_.path(), card,
                  [&](std::string_view, Fd&, const Record& record) { records.push_back(record); });
    return records;
  }

  Path OnlyFile() const {
    return Path(std::filesystem::directory_iterator(board_.path().view())->path().native());
  }

  Scratch board_;
  OwnRecord own_;
};

// Neighbours of different releases read each other's records, so none of these places may change.
TEST_F(BoardTest, Version1HasEveryFieldAtItsPlace) {
  const Record record = {.card = Card(0x5A),
                         .tenant_key = 24,
                         .pid_namespace = 32,
                         .pid = 40,
                         .driver_pid = 44,
                         .identity_tier = 48,
                         .shares_memory = 52,
                         .busy_until = 56,
                         .waiting_until = 64,
                         .sampling_until = 72,
                         .paid_until = 80,
                         .borrow_clock = 88,
                         .last_active = 96,
                         .card_time = 104,
                         .borrowed_time = 112,
                         .waiting_time = 120,
                         .refusals = 128,
                         .held = {136, 144, 152, 160, 168},
                         .inner_name = {'i', 'n'},
                         .priority = 240,
                         .arrived_at = 248,
                         .last_call = 256,
                         .wanted_since = 264,
                         .wanted_until = 272,
                         .wanted = 280,
                         .taking = 288,
                         .served = 296};
  ASSERT_TRUE(Succeeds(own_.Publish(board_.path(), record)));
  const std::string bytes = ReadText(OnlyFile());
  EXPECT_GE(bytes.size(), 304U);
  EXPECT_EQ(bytes.substr(0, 4), "ALQB");
  EXPECT_EQ(NumberAt<uint32_t>(bytes, 4), 1U);
  EXPECT_EQ(bytes.substr(8, 16), std::string(16, '\x5A'));
  for (size_t at = 24; at < 40; at += 8) EXPECT_EQ(NumberAt<uint64_t>(bytes, at), at);
  for (size_t at = 40; at < 56; at += 4) EXPECT_EQ(NumberAt<uint32_t>(bytes, at), at);
  for (size_t at = 56; at < 176; at += 8) EXPECT_EQ(NumberAt<uint64_t>(bytes, at), at);
  EXPECT_STREQ(bytes.c_str() + 176, "in");
  EXPECT_EQ(NumberAt<int32_t>(bytes, 240), 240);
  for (size_t at = 248; at < 304; at += 8) EXPECT_EQ(NumberAt<uint64_t>(bytes, at), at);
  EXPECT_EQ(RecordPrefix(Card(0)).view(), "88201fb960ff6465-");
}

TEST_F(BoardTest, ReadersSeeChangesAndCanAskForOneCard) {
  OwnRecord other;
  ASSERT_TRUE(Succeeds(own_.Publish(board_.path(), RecordFor(Card(1)))));
  ASSERT_TRUE(Succeeds(other.Publish(board_.path(), RecordFor(Card(2)))));
  OwnRecord::Store(other->held[0], uint64_t{5});
  OwnRecord::Add(other->held[4], uint64_t{6});
  EXPECT_EQ(Read().size(), 2U);
  const Uuid card = Card(2);
  ASSERT_EQ(Read(&card).size(), 1U);
  EXPECT_EQ(Read(&card)[0].TotalHeld(), 11U);
}

TEST_F(BoardTest, ARecordEndsWithItsProcessAndTheNextSweepsItAway) {
  Child writer([&](const Channel& test) {
    test.SendAndStay(own_.Publish(board_.path(), RecordFor(Card(1))).ok());
  });
  ASSERT_EQ(writer.Receive(), 1);
  EXPECT_EQ(Read().size(), 1U);
  writer.Kill();
  EXPECT_EQ(Read().size(), 0U);
  ASSERT_TRUE(Succeeds(own_.Publish(board_.path(), RecordFor(Card(1)))));
  EXPECT_EQ(CountEntries(board_.path()), 1);
}

TEST_F(BoardTest, AWriterKilledAtAnyStepLeavesNoRecord) {
  for (const char* point : {"record-drafted", "record-published"}) {
    Child writer([&](const Channel&) {
      ArmCrashPoint(point);
      Require(own_.Publish(board_.path(), RecordFor(Card(1))).ok());
    });
    ASSERT_EQ(writer.Wait(), kKilled) << point;
    EXPECT_EQ(Read().size(), 0U) << point;
    ASSERT_EQ(CountEntries(board_.path()), 1) << point;
    ASSERT_TRUE(Succeeds(OwnRecord().Publish(board_.path(), RecordFor(Card(1)))));
    EXPECT_EQ(CountEntries(board_.path()), 1) << point;
    std::filesystem::remove(OnlyFile().view());
  }
}

TEST_F(BoardTest, ANewcomerLeavesARecordThatIsBeingMade) {
  Draft draft(board_ / "record");
  ASSERT_TRUE(Succeeds(draft.Write("")));
  ASSERT_TRUE(Succeeds(own_.Publish(board_.path(), RecordFor(Card(1)))));
  EXPECT_TRUE(Succeeds(draft.Commit(0644)));
}

TEST_F(BoardTest, ARecordThatIsCutOrOfAnotherVersionIsPassedOver) {
  ASSERT_TRUE(Succeeds(own_.Publish(board_.path(), RecordFor(Card(1)))));
  const std::string good = ReadText(OnlyFile());
  for (const std::string& bytes : {std::string(), good.substr(0, kShortestRecord - 1),
                                   "X" + good.substr(1), "ALQB\2" + good.substr(5)}) {
    WriteText(OnlyFile(), bytes);
    EXPECT_EQ(Read().size(), 0U);
  }
  WriteText(OnlyFile(), good + "fields of a later release");
  EXPECT_EQ(Read().size(), 1U);
}

TEST_F(BoardTest, ARecordWithoutTheFieldsForParkingReadsThemAsZeros) {
  ASSERT_TRUE(Succeeds(own_.Publish(board_.path(), {.card = Card(1), .priority = 7, .taking = 9})));
  WriteText(OnlyFile(), ReadText(OnlyFile()).substr(0, 248));
  EXPECT_EQ(Read().at(0).priority, 7);
  EXPECT_EQ(Read().at(0).taking, 0U);
}

TEST_F(BoardTest, ScribblesAreBelievedOnlyWithinBounds) {
  ASSERT_TRUE(Succeeds(own_.Publish(board_.path(), RecordFor(Card(1)))));
  const std::string good = ReadText(OnlyFile());
  for (const char scribble : {'\x7F', '\xFF'}) {
    WriteText(OnlyFile(), good.substr(0, 24) + std::string(good.size() - 24, scribble));
    const Record record = Read().at(0);
    EXPECT_LE(record.TotalHeld(), kMaxSize);
    EXPECT_GE(record.card_time, 0);
    EXPECT_LE(record.card_time, INT64_MAX / 4);
    EXPECT_FALSE(InForce(record.busy_until, Now()));
    EXPECT_STREQ(record.inner_name.data(), "");
  }
}

TEST_F(BoardTest, WhatIsNoRegularFileIsPassedOver) {
  ASSERT_TRUE(Succeeds(own_.Publish(board_.path(), RecordFor(Card(1)))));
  ASSERT_EQ(symlink(OnlyFile().c_str(), (board_ / "link").c_str()), 0);
  ASSERT_EQ(mkfifo((board_ / "fifo").c_str(), 0666), 0);
  ASSERT_EQ(mkdir((board_ / "folder").c_str(), 0755), 0);
  EXPECT_EQ(Read().size(), 1U);
}

TEST_F(BoardTest, WithoutABoardTheRecordStaysUsableInPrivate) {
  EXPECT_TRUE(FailsWith(own_.Publish(board_ / "missing", RecordFor(Card(1))), "No such file"));
  EXPECT_EQ(own_->card, Card(1));
}

TEST(Lease, StandsUntilItsEndUnlessThatIsImpossiblyLate) {
  EXPECT_TRUE(InForce(kSecond + kLease, kSecond));
  EXPECT_FALSE(InForce(kSecond, kSecond));
  EXPECT_FALSE(InForce(kSecond + 3 * kLease, kSecond));
}

TEST(Reservation, ThoseOnOneCardAddUpWhileTheyLast) {
  const Scratch runtime;
  ReservationWatch watch;
  EXPECT_EQ(watch.ReservedBytes(runtime.path(), Card(1)), 0U);
  {
    Reservation reservations[3];
    ASSERT_TRUE(Succeeds(reservations[0].Place(runtime.path(), Card(1), 5 * kGiB)));
    ASSERT_TRUE(Succeeds(reservations[1].Place(runtime.path(), Card(1), 3)));
    ASSERT_TRUE(Succeeds(reservations[2].Place(runtime.path(), Card(2), 100)));
    EXPECT_EQ(watch.ReservedBytes(runtime.path(), Card(1)), 5 * kGiB + 3);
  }
  EXPECT_EQ(CountEntries(runtime.path()), 0);
  EXPECT_EQ(watch.ReservedBytes(runtime.path(), Card(1)), 0U);
}

TEST(Reservation, OfASwappableTenantIsAlsoCountedApart) {
  const Scratch runtime;
  Reservation reservations[2];
  ASSERT_TRUE(Succeeds(reservations[0].Place(runtime.path(), Card(1), 5, ReservedFor::kSwappable)));
  ASSERT_TRUE(Succeeds(reservations[1].Place(runtime.path(), Card(1), 3)));
  EXPECT_EQ(ReservedOn(runtime.path(), Card(1)).bytes, 8U);
  EXPECT_EQ(ReservedOn(runtime.path(), Card(1)).for_swappable, 5U);
}

TEST(Reservation, EndsWithItsProcess) {
  const Scratch runtime;
  ReservationWatch watch;
  Child holder([&](const Channel& test) {
    Reservation reservation;
    test.SendAndStay(reservation.Place(runtime.path(), Card(1), 9).ok());
  });
  ASSERT_EQ(holder.Receive(), 1);
  EXPECT_EQ(watch.ReservedBytes(runtime.path(), Card(1)), 9U);
  holder.Kill();
  EXPECT_EQ(watch.ReservedBytes(runtime.path(), Card(1)), 0U);
  EXPECT_EQ(CountEntries(runtime.path()), 0);
}

TEST(Reservation, NeedsTheRuntimeDirectory) {
  const Scratch scratch;
  EXPECT_TRUE(FailsWith(Reservation().Place(scratch / "missing", Card(1), 1), "cannot reserve"));
}

}  // namespace
}  // namespace aliquot::tenant
