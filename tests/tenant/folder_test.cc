#include "tenant/folder.h"

#include <deque>

#include "core/checks.h"
#include "core/crash_point.h"
#include "tenant/child.h"
#include "tenant/ledger.h"
#include "tenant/scratch.h"

namespace aliquot::tenant {
namespace {

using namespace test;

class FolderTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(Succeeds(PrepareRuntimeDirectory(runtime_)));
    grant_.name = TenantName("job");
    ASSERT_TRUE(Succeeds(grant_.AddCard({Card(1), 1000, 30})));
    paths_.runtime = runtime_;
  }

  Status Create() { return folder_.Create(grant_, &paths_, membership_); }

  Path PrivateGrant() const {
    Path file;
    EXPECT_TRUE(Succeeds(folder_.FindPrivateGrant(file)));
    return file;
  }

  static uint64_t MemoryIn(const Path& file) {
    Grant grant;
    EXPECT_TRUE(Succeeds(ReadGrant(file, grant, nullptr)));
    return grant.card_storage[0].memory_bytes;
  }

  Path LedgerPath() const {
    Grant grant;
    GrantPaths paths;
    EXPECT_TRUE(Succeeds(ReadGrant(PrivateGrant(), grant, &paths)));
    return paths.ledger;
  }

  Scratch scratch_;
  Path runtime_ = scratch_ / "runtime";
  Folder folder_{runtime_, "job"};
  Grant grant_;
  GrantPaths paths_;
  Mapping membership_;
};

TEST_F(FolderTest, TheRuntimeDirectoryIsStickyAndOpenToAll) {
  EXPECT_EQ(std::filesystem::status(runtime_.view()).permissions(), std::filesystem::perms{01777});
  EXPECT_TRUE(Succeeds(PrepareRuntimeDirectory(runtime_)));
  WriteText(scratch_ / "file", "");
  EXPECT_TRUE(FailsWith(PrepareRuntimeDirectory(scratch_ / "file"), "Not a directory"));
}

TEST_F(FolderTest, ANewTenantHasBothGrantsAndALedger) {
  ASSERT_TRUE(Succeeds(Create()));
  EXPECT_EQ(MemoryIn(folder_.public_grant()), 1000U);
  EXPECT_EQ(MemoryIn(PrivateGrant()), 1000U);
  EXPECT_TRUE(Succeeds(Ledger().Join(LedgerPath())));
  EXPECT_EQ(CountEntries(folder_.board()), 0);
  EXPECT_EQ(CountEntries(runtime_), 1);
}

TEST_F(FolderTest, OneOfManyWhoWantANameGetsIt) {
  std::deque<Child> racers;
  for (int i = 0; i < 8; ++i) {
    racers.emplace_back([&](const Channel& test) {
      test.Receive();
      const Status status = Create();
      Require(status.ok() || status.error_number() == EEXIST);
      test.SendAndStay(status.ok());
    });
  }
  for (const Child& racer : racers) racer.Send();
  int64_t winners = 0;
  for (const Child& racer : racers) winners += racer.Receive().value();
  EXPECT_EQ(winners, 1);
  EXPECT_EQ(CountEntries(runtime_), 1);
}

TEST_F(FolderTest, LastsAsLongAsItsLastMember) {
  ASSERT_TRUE(Succeeds(Create()));
  Child member([&](const Channel& test) {
    Mapping membership;
    test.SendAndStay(folder_.Enter(membership).ok());
  });
  ASSERT_EQ(member.Receive(), 1);
  membership_ = Mapping();
  EXPECT_TRUE(folder_.HasMembers());
  EXPECT_FALSE(folder_.RemoveIfStale());
  member.Kill();
  EXPECT_FALSE(folder_.HasMembers());
  EXPECT_TRUE(folder_.RemoveIfStale());
  EXPECT_EQ(CountEntries(runtime_), 0);
  EXPECT_EQ(folder_.Enter(membership_).error_number(), ENOENT);
}

TEST_F(FolderTest, ACreatorThatIsKilledLeavesTheNameFree) {
  Child creator([&](const Channel&) {
    ArmCrashPoint("folder-drafted");
    Require(Create().ok());
  });
  ASSERT_EQ(creator.Wait(), kKilled);
  ForEachTenant(runtime_, [](std::string_view name) { ADD_FAILURE() << name; });
  EXPECT_TRUE(Succeeds(Create()));
}

TEST_F(FolderTest, SweepingRemovesStaleTenantsAndNothingElse) {
  ASSERT_TRUE(Succeeds(Create()));
  const Folder stale(runtime_, "stale");
  {
    Mapping brief;
    ASSERT_TRUE(Succeeds(stale.Create(grant_, &paths_, brief)));
  }
  const Path photos = Join(runtime_, "photos");
  ASSERT_TRUE(Succeeds(CreateFolder(photos, 0755)));
  WriteText(Join(photos, "lock"), "mine");
  ASSERT_EQ(symlink(photos.c_str(), Join(stale.board(), "link").c_str()), 0);
  WriteText(Join(runtime_, ".aliquot-draft-of-a-killed-writer"), "");
  RemoveStaleTenants(runtime_);
  EXPECT_FALSE(Exists(stale.path()));
  EXPECT_TRUE(Exists(folder_.public_grant()));
  EXPECT_EQ(ReadText(Join(photos, "lock")), "mine");
  EXPECT_EQ(CountEntries(runtime_), 2);
}

TEST_F(FolderTest, AChangeReachesBothGrantsAndIsAnnounced) {
  ASSERT_TRUE(Succeeds(Create()));
  Ledger ledger;
  ASSERT_TRUE(Succeeds(ledger.Open(LedgerPath())));
  const uint32_t epoch = ledger.grant_epoch();
  grant_.cards()[0].memory_bytes = 2000;
  ASSERT_TRUE(Succeeds(folder_.ChangeGrant(grant_)));
  EXPECT_EQ(MemoryIn(folder_.public_grant()), 2000U);
  EXPECT_EQ(MemoryIn(PrivateGrant()), 2000U);
  EXPECT_NE(ledger.grant_epoch(), epoch);
}

TEST_F(FolderTest, AnotherUserCanLookButNeitherChangeNorRemove) {
  ALIQUOT_SKIP_UNLESS_PRIVILEGED();
  ASSERT_TRUE(Succeeds(Create()));
  membership_ = Mapping();
  const Child stranger([&](const Channel& test) {
    BecomeUser(kOtherUser);
    Path file;
    test.Send(static_cast<int64_t>(MemoryIn(folder_.public_grant())));
    test.Send(folder_.FindPrivateGrant(file).error_number());
    test.Send(folder_.ChangeGrant(grant_).error_number());
    test.Send(folder_.RemoveIfStale());
  });
  for (const int expected : {1000, EACCES, EACCES, 0}) EXPECT_EQ(stranger.Receive(), expected);
}

TEST_F(FolderTest, APathThatAGrantCannotHoldIsRefused) {
  for (const char* outer : {"/a\nbroker yes", "/ends in a blank ", "/a #comment"}) {
    paths_.outer = Path(outer);
    EXPECT_TRUE(FailsWith(Create(), "cannot write")) << outer;
    EXPECT_EQ(CountEntries(runtime_), 0);
  }
}

TEST_F(FolderTest, RelativePathsStartAtTheGrantsFolder) {
  paths_ = {Path("ledger"), Path("/absolute"), Path(kOuterEnvironment)};
  WriteText(scratch_ / "grant", FormatGrant(grant_, &paths_).view());
  ASSERT_TRUE(Succeeds(ReadGrant(scratch_ / "grant", grant_, &paths_)));
  EXPECT_EQ(paths_.ledger.view(), (scratch_ / "ledger").view());
  EXPECT_EQ(paths_.runtime.view(), "/absolute");
  EXPECT_EQ(paths_.outer.view(), kOuterEnvironment);
}

TEST_F(FolderTest, ThatHoldsForAGrantInTheRootFolderToo) {
  ALIQUOT_SKIP_UNLESS_PRIVILEGED();
  paths_.ledger = Path("ledger");
  WriteText(scratch_ / "grant", FormatGrant(grant_, &paths_).view());
  WriteText(scratch_ / "ledger", "");
  const Child reader([&](const Channel& test) {
    Require(chroot(scratch_.path().c_str()) == 0 && chdir("/runtime") == 0);
    test.Send(ReadGrant(Path("/grant"), grant_, &paths_).ok() && Exists(paths_.ledger));
  });
  EXPECT_EQ(reader.Receive(), 1);
}

TEST_F(FolderTest, AGrantFileThatIsUnusableIsNamed) {
  const Path file = scratch_ / "grant";
  EXPECT_TRUE(FailsWith(ReadGrant(file, grant_, nullptr), "grant: No such file"));
  WriteText(file, "");
  EXPECT_TRUE(FailsWith(ReadGrant(file, grant_, nullptr), file.view()));
  WriteText(file, std::string(100'000, '#'));
  EXPECT_TRUE(FailsWith(ReadGrant(file, grant_, nullptr), "too large"));
  ASSERT_EQ(mkfifo((scratch_ / "fifo").c_str(), 0666), 0);
  EXPECT_TRUE(FailsWith(ReadGrant(scratch_ / "fifo", grant_, nullptr), "cannot read"));
}

TEST(ChangeWatch, SeesEveryChangeHoweverSoonAndThenSettles) {
  const Scratch scratch;
  ChangeWatch watch;
  for (int i = 0; i < 100; ++i) {
    WriteText(scratch / "file", "same size");
    ASSERT_TRUE(watch.Changed(scratch / "file"));
  }
  EXPECT_TRUE(Eventually([&] { return !watch.Changed(scratch / "file"); }));
  ASSERT_EQ(unlink((scratch / "file").c_str()), 0);
  EXPECT_TRUE(watch.Changed(scratch / "file"));
}

}  // namespace
}  // namespace aliquot::tenant
