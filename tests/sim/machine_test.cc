// Several processes on one simulated machine.
#include <sys/stat.h>

#include <fstream>
#include <list>
#include <random>

#include "sim/fixture.h"
#include "sim/settings.h"

namespace aliquot::sim {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

class Machines : public Simulated {
 protected:
  std::function<void()> Holding(uint64_t bytes) {
    return [this, bytes] {
      Start();
      Allocate(bytes);
      ++step;
      for (;;) {
        cuCtxSynchronize();
        usleep(1000);
      }
    };
  }

  // Calls `check` with the outer PID of a process that is PID 1 of a namespace of its own.
  void WithContainer(const std::function<void(int)>& check) {
    Child probe([] { _exit(unshare(CLONE_NEWUSER | CLONE_NEWPID) == 0 ? 0 : 1); });
    if (probe.Wait() != 0) GTEST_SKIP() << "no user namespaces";
    Child outer([&] {
      ASSERT_EQ(unshare(CLONE_NEWUSER | CLONE_NEWPID), 0);
      Child inner([&] {
        Start();
        const int expected = getenv("ALIQUOT_SIM_PIDS") == nullptr ? 1 : 0;
        EXPECT_EQ(MiBByPid().count(1), expected);
        EXPECT_EQ(MiBByPid().size(), 2 - expected);
        AwaitStep(2);
      });
      EXPECT_TRUE(Eventually([] { return UsedMiB() == 2 * 518 + 2; }));
      check(inner.pid());
      ++step;
      EXPECT_EQ(inner.Wait(), 0);
    });
    EXPECT_EQ(outer.Wait(), 0);
  }
};

TEST_F(Machines, AKilledProcessIsGoneByTheNextQuery) {
  Child child(Holding(kGiB));
  AwaitStep(1);
  EXPECT_THAT(MiBByPid(), ElementsAre(Pair(child.pid(), 518 + 1024)));
  child.Kill();
  EXPECT_EQ(UsedMiB(), 0);
  EXPECT_THAT(MiBByPid(), IsEmpty());
  unsigned long long peak = 0;
  EXPECT_OK(aliquotSimPeakMemory(0, &peak));
  EXPECT_EQ(peak, (518 + 1024) * kMiB);
}

TEST_F(Machines, RandomKillsLeaveNothingBehind) {
  Set("ALIQUOT_SIM_CONTEXT", "0");
  const auto churn = [] {
    Start();
    for (CUdeviceptr address = 0;; Launch("work", nullptr, 0)) {
      if (cuMemAlloc_v2(&address, 1500 * kMiB) == CUDA_SUCCESS) cuMemFree_v2(address);
    }
  };
  std::mt19937 random(3);
  std::list<Child> children;
  for (int kills = 0; kills < 300; ++kills) {
    while (children.size() < 4) children.emplace_back(churn);
    usleep(static_cast<unsigned>(random() % 2000));
    auto victim = std::next(children.begin(), static_cast<int>(random() % 4));
    victim->Kill();
    ASSERT_EQ(victim->Wait(), SIGKILL);
    children.erase(victim);
  }
  children.clear();

  unsigned long long peak = 0;
  EXPECT_OK(aliquotSimPeakMemory(0, &peak));
  EXPECT_THAT(peak / kMiB, testing::AnyOf(1500, 3000));
  InContext([] {
    size_t total = 0;
    EXPECT_OK(cuMemGetInfo_v2(nullptr, &total));
    Allocate(total);
    CUdeviceptr address = 0;
    EXPECT_EQ(cuMemAlloc_v2(&address, 1), CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT_OK(Launch("work", nullptr, 0));
    EXPECT_OK(cuCtxSynchronize());
  });
}

TEST_F(Machines, AForkedChildHasNoDriverAndDoesNotKeepItsParentAlive) {
  InContext([&] {
    EXPECT_EQ(Child([] { EXPECT_EQ(cuInit(0), CUDA_ERROR_NOT_INITIALIZED); }).Wait(), 0);
    if (fork() != 0) return;
    AwaitStep(1);
    _exit(0);
  });
  EXPECT_EQ(UsedMiB(), 0);
  ++step;
}

TEST_F(Machines, ClosingDescriptorsChangesNothingButExecEndsIt) {
  Child child([&] {
    Start();
    close_range(3, ~0U, 0);
    Allocate(2 * kMiB);
    step = 1;
    AwaitStep(2);
    execlp("sleep", "sleep", "100", nullptr);
  });
  AwaitStep(1);
  EXPECT_EQ(UsedMiB(), 520);
  step = 2;
  EXPECT_TRUE(Eventually([] { return UsedMiB() == 0; }));
  child.Kill();
  EXPECT_EQ(child.Wait(), SIGKILL);
}

TEST_F(Machines, TheStateIsForEveryoneAndForOneKindOfMachine) {
  struct stat status = {};
  stat(state().c_str(), &status);
  EXPECT_EQ(status.st_mode & 0777, 0666);
  setenv("ALIQUOT_SIM", "1x4GiB", 1);
  EXPECT_EXIT(_exit(static_cast<int>(cuInit(0))), testing::ExitedWithCode(CUDA_ERROR_NO_DEVICE),
              "2 cards of 4 GiB");
  unsetenv("ALIQUOT_SIM");
  EXPECT_EXIT(_exit(static_cast<int>(cuInit(0))), testing::ExitedWithCode(CUDA_ERROR_NO_DEVICE),
              "SIM is not set");
}

TEST_F(Machines, AnotherFileIsNotOverwritten) {
  unlink(state().c_str());
  std::ofstream(state()) << "notes";
  EXPECT_EXIT(_exit(static_cast<int>(cuInit(0))), testing::ExitedWithCode(CUDA_ERROR_NO_DEVICE),
              "something else");
  std::string text;
  std::getline(std::ifstream(state()), text);
  EXPECT_EQ(text, "notes");
}

TEST_F(Machines, ANewDriverListsANamespaceAndItsDescendantsByLocalPids) {
  const Child neighbour(Holding(1));
  AwaitStep(1);
  WithContainer(
      [&](int pid) { EXPECT_TRUE(Eventually([&] { return MiBByPid().contains(pid); })); });
}

TEST_F(Machines, AnOldDriverListsEveryoneByHostPids) {
  Set("ALIQUOT_SIM_PIDS", "host");
  const Child neighbour(Holding(1));
  AwaitStep(1);
  WithContainer(
      [&](int pid) { EXPECT_TRUE(Eventually([&] { return MiBByPid().contains(pid); })); });
}

TEST_F(Machines, ASandboxListsNobody) {
  Set("ALIQUOT_SIM_PIDS", "hidden");
  InContext([] {
    EXPECT_EQ(UsedMiB(), 518);
    EXPECT_THAT(MiBByPid(), IsEmpty());
  });
}

TEST_F(Machines, VisibleDevicesReorderAndStopAtABadEntry) {
  setenv("CUDA_VISIBLE_DEVICES", "GPU-b,7,0", 1);
  InContext([] {
    int count = 0;
    CUuuid uuid = {};
    EXPECT_OK(cuDeviceGetCount(&count));
    EXPECT_OK(cuDeviceGetUuid_v2(&uuid, 0));
    EXPECT_EQ(count, 1);
    EXPECT_EQ(memcmp(&uuid, CardUuid(1).bytes.data(), sizeof uuid), 0);
    EXPECT_EQ(UsedMiB(), 0);
  });
}

TEST_F(Machines, ACheckpointFreesTheCardAndAFailedRestoreIsFinal) {
  const Child target(Holding(2 * kGiB));
  AwaitStep(1);
  const int pid = target.pid();
  Child controller([&] {
    EXPECT_EQ(cuCheckpointProcessCheckpoint(pid, nullptr), CUDA_ERROR_ILLEGAL_STATE);
    EXPECT_OK(cuCheckpointProcessLock(pid, nullptr));
    EXPECT_OK(cuCheckpointProcessCheckpoint(pid, nullptr));
    EXPECT_EQ(UsedMiB(), 0);
    EXPECT_OK(cuCheckpointProcessRestore(pid, nullptr));
    EXPECT_EQ(UsedMiB(), 518 + 2048);
    EXPECT_OK(cuCheckpointProcessUnlock(pid, nullptr));

    EXPECT_OK(cuCheckpointProcessLock(pid, nullptr));
    EXPECT_OK(cuCheckpointProcessCheckpoint(pid, nullptr));
    Start();
    const CUdeviceptr in_the_way = Allocate(2 * kGiB);
    EXPECT_EQ(cuCheckpointProcessRestore(pid, nullptr), CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT_OK(cuMemFree_v2(in_the_way));
    EXPECT_NE(cuCheckpointProcessRestore(pid, nullptr), CUDA_SUCCESS);
  });
  EXPECT_EQ(controller.Wait(), 0);
}

TEST_F(Machines, ALockWaitsForWorkAndManagedMemoryForbidsACheckpoint) {
  Child target([&] {
    Start();
    CUdeviceptr flag = 0;
    EXPECT_OK(cuMemAllocManaged(&flag, 4, CU_MEM_ATTACH_GLOBAL));
    EXPECT_OK(Launch("wait_flag", nullptr, flag));
    step = 1;
    AwaitStep(2);
    *reinterpret_cast<std::atomic<unsigned>*>(flag) = 1;
    AwaitStep(3);
    EXPECT_OK(cuCtxSynchronize());
    EXPECT_EQ(step, 4);
  });
  AwaitStep(1);
  Child controller([&] {
    CUcheckpointLockArgs briefly = {};
    briefly.timeoutMs = 10;
    EXPECT_EQ(cuCheckpointProcessLock(target.pid(), &briefly), CUDA_ERROR_NOT_READY);
    step = 2;
    EXPECT_OK(cuCheckpointProcessLock(target.pid(), nullptr));
    step = 3;
    EXPECT_EQ(cuCheckpointProcessCheckpoint(target.pid(), nullptr), CUDA_ERROR_NOT_SUPPORTED);
    usleep(20'000);
    step = 4;
    EXPECT_OK(cuCheckpointProcessUnlock(target.pid(), nullptr));
  });
  EXPECT_EQ(controller.Wait(), 0);
  EXPECT_EQ(target.Wait(), 0);
}

TEST_F(Machines, CheckpointsCanBeTurnedOff) {
  Set("ALIQUOT_SIM_CHECKPOINT", "0");
  InContext([] { EXPECT_EQ(cuCheckpointProcessLock(1, nullptr), CUDA_ERROR_NOT_SUPPORTED); });
}

}  // namespace
}  // namespace aliquot::sim
