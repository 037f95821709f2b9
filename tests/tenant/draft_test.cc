#include "tenant/draft.h"

#include <gtest/gtest.h>
#include <sys/inotify.h>
#include <sys/mount.h>

#include <list>

#include "tenant/child.h"
#include "tenant/liveness.h"
#include "tenant/scratch.h"

namespace aliquot::tenant {
namespace {

using namespace test;

class DraftTest : public testing::Test {
 protected:
  std::function<void(const Channel&)> WriteAndStay(const std::string& contents) const {
    return [this, contents](const Channel& test) {
      Draft draft(file_);
      Require(draft.Write(contents).ok());
      test.SendAndStay();
      Require(draft.Commit(0644).ok());
    };
  }

  const Scratch folder_;
  const Path file_ = folder_ / "file";
};

TEST_F(DraftTest, OneThatIsNotCommittedLeavesNothing) {
  WriteText(file_, "old");
  ASSERT_TRUE(Draft(file_).Write("new").ok());
  EXPECT_EQ(ReadText(file_), "old");
  EXPECT_EQ(CountEntries(folder_.path()), 1);
}

TEST_F(DraftTest, TheNextWriterInTheFolderRemovesThatOfAKilledOne) {
  WriteText(folder_ / ".draft-of-the-user", "mine");
  Child writer(WriteAndStay("lost"));
  ASSERT_TRUE(writer.Receive());
  writer.Kill();
  ASSERT_EQ(CountEntries(folder_.path()), 2);
  ASSERT_TRUE(ReplaceFile(folder_ / "another", "kept", 0644).ok());
  EXPECT_EQ(CountEntries(folder_.path()), 2);
  EXPECT_EQ(ReadText(folder_ / "another"), "kept");
  EXPECT_EQ(ReadText(folder_ / ".draft-of-the-user"), "mine");
}

TEST_F(DraftTest, ThatOfALiveWriterStays) {
  Child writer(WriteAndStay("slow"));
  ASSERT_TRUE(writer.Receive());
  ASSERT_TRUE(ReplaceFile(file_, "quick", 0644).ok());
  writer.Send();
  ASSERT_EQ(writer.Wait(), 0);
  EXPECT_EQ(ReadText(file_), "slow");
}

TEST_F(DraftTest, WritersThatRaceAllSucceed) {
  std::list<Child> writers;
  for (const char letter : {'a', 'b', 'c'}) {
    writers.emplace_back([&](const Channel&) {
      for (int round = 0; round < 500; ++round) {
        Require(ReplaceFile(file_, std::string(100, letter), 0644).ok());
        const std::string seen = ReadText(file_);
        Require(!seen.empty() && seen == std::string(100, seen.front()));
      }
    });
  }
  for (Child& writer : writers) EXPECT_EQ(writer.Wait(), 0);
  EXPECT_EQ(CountEntries(folder_.path()), 1);
}

TEST_F(DraftTest, ItIsTheWritersAloneUntilItIsCommitted) {
  namespace fs = std::filesystem;
  Draft draft(file_);
  ASSERT_TRUE(draft.Write("").ok());
  EXPECT_EQ(fs::status(draft.path().view()).permissions(), fs::perms{0600});
  ASSERT_TRUE(draft.Commit(0666).ok());
  EXPECT_EQ(fs::status(file_.view()).permissions(), fs::perms{0666});
  EXPECT_FALSE(IsLockBlocked(OpenRegular(file_, O_RDWR), 0, LockMode::kExclusive));
}

TEST_F(DraftTest, CommittingIfAbsentKeepsTheFirst) {
  for (const char* contents : {"first", "second"}) {
    Draft draft(file_);
    ASSERT_TRUE(draft.Write(contents).ok());
    ASSERT_TRUE(draft.CommitIfAbsent(0644).ok());
  }
  EXPECT_EQ(ReadText(file_), "first");
  EXPECT_EQ(CountEntries(folder_.path()), 1);
}

TEST_F(DraftTest, AnEmptyFileIsMadeWithoutListingItsFolderOrLeavingAnythingToSweep) {
  if (!Fd(open(folder_.path().c_str(), O_TMPFILE | O_RDWR, 0600)).valid()) {
    GTEST_SKIP() << "needs O_TMPFILE";
  }
  const Fd events(inotify_init1(IN_NONBLOCK));
  ASSERT_GE(inotify_add_watch(events.get(), folder_.path().c_str(), IN_ACCESS | IN_DELETE), 0);
  ASSERT_TRUE(CreateEmptyIfAbsent(file_, 0666).ok());
  WriteText(file_, "first");
  ASSERT_TRUE(CreateEmptyIfAbsent(file_, 0600).ok());
  char buffer[4096];
  EXPECT_EQ(read(events.get(), buffer, sizeof buffer), -1);
  EXPECT_EQ(ReadText(file_), "first");
  EXPECT_EQ(std::filesystem::status(file_.view()).permissions(), std::filesystem::perms{0666});
}

TEST_F(DraftTest, WithoutProcAnEmptyFileIsMadeFromADraft) {
  ALIQUOT_SKIP_UNLESS_PRIVILEGED();
  WriteText(folder_ / ".aliquot-draft-of-a-killed-writer", "");
  Child creator([&](const Channel&) {
    Require(unshare(CLONE_NEWNS) == 0 &&
            mount("none", "/", "none", MS_REC | MS_PRIVATE, nullptr) == 0 &&
            mount("none", "/proc", "tmpfs", 0, nullptr) == 0);
    Require(CreateEmptyIfAbsent(file_, 0666).ok());
  });
  ASSERT_EQ(creator.Wait(), 0);
  EXPECT_EQ(std::filesystem::status(file_.view()).permissions(), std::filesystem::perms{0666});
  EXPECT_EQ(CountEntries(folder_.path()), 1);
}

}  // namespace
}  // namespace aliquot::tenant
