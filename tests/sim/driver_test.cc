// One process's work, contents and entry points. Times are checked only from below, or against
// the simulator's own event times, so that a loaded machine changes nothing.
#include <dlfcn.h>

#include <thread>

#include "sim/fixture.h"

namespace aliquot::sim {
namespace {

using Driver = Simulated;

CUevent Recorded(CUstream stream) {
  CUevent event = nullptr;
  EXPECT_OK(cuEventCreate(&event, CU_EVENT_DEFAULT));
  EXPECT_OK(cuEventRecord(event, stream));
  return event;
}

void OnAnotherThread(const std::function<void()>& body) {
  CUcontext context = nullptr;
  EXPECT_OK(cuCtxGetCurrent(&context));
  std::thread([&] {
    EXPECT_OK(cuCtxSetCurrent(context));
    body();
  }).join();
}

struct Milliseconds {
  double waited = 0;
  float between_events = 0;
};

TEST_F(Driver, WorkTakesItsTimeAloneAndTwiceThatBesideANeighbour) {
  const auto time_work = [] {
    CUstream stream = Stream();
    const CUdeviceptr gate = Allocate(4);
    EXPECT_OK(cuStreamWaitValue32(stream, gate, 1, CU_STREAM_WAIT_VALUE_EQ));
    CUevent start = Recorded(stream);
    for (int count = 0; count < 19; ++count) EXPECT_OK(Launch("work", stream, 0, kMillisecond));
    CUevent end = Recorded(stream);
    const Nanos opened = Now();
    EXPECT_OK(cuMemsetD32_v2(gate, 1, 1));
    EXPECT_OK(cuEventSynchronize(end));
    Milliseconds took = {.waited = static_cast<double>(Now() - opened) / kMillisecond};
    EXPECT_OK(cuEventElapsedTime(&took.between_events, start, end));
    return took;
  };
  // A process that loses its CPU just as its work starts is, for that long, unseen by a neighbour.
  const auto expect_milliseconds = [&](double expected) {
    InContext([&] {
      Milliseconds took;
      const auto is_right = [&] {
        return took.waited >= expected - 0.01 && std::abs(took.between_events - expected) <= 0.1;
      };
      for (int tries = 0; tries < 10 && !is_right(); ++tries) took = time_work();
      EXPECT_TRUE(is_right()) << took.waited << " and " << took.between_events << " ms, not "
                              << expected;
    });
  };
  expect_milliseconds(19);
  Child neighbour([&] {
    Start();
    EXPECT_OK(Launch("wait_flag", nullptr, Allocate(4)));
    ++step;
    pause();
  });
  AwaitStep(1);
  expect_milliseconds(40);
  EXPECT_TRUE(Eventually([] {
    nvmlUtilization_t rates = {};
    return nvmlDeviceGetUtilizationRates(Card(), &rates) == NVML_SUCCESS && rates.gpu == 100;
  }));
  neighbour.Kill();
  expect_milliseconds(19);
}

TEST_F(Driver, FlagsInHostMemoryWorkWithoutDriverCalls) {
  InContext([] {
    void* host = nullptr;
    EXPECT_OK(cuMemAllocHost_v2(&host, 8));
    auto* flags = static_cast<std::atomic<unsigned>*>(host);
    EXPECT_OK(Launch("wait_flag", nullptr, reinterpret_cast<CUdeviceptr>(&flags[0])));
    EXPECT_OK(Launch("set_flag", nullptr, reinterpret_cast<CUdeviceptr>(&flags[1])));
    EXPECT_EQ(cuStreamQuery(nullptr), CUDA_ERROR_NOT_READY);
    EXPECT_EQ(flags[1], 0);
    flags[0] = 1;
    EXPECT_TRUE(Eventually([&] { return flags[1] == 1; }));
  });
}

TEST_F(Driver, OnlyTheLegacyStreamShowsAnotherThreadsOwnStream) {
  InContext([] {
    const CUdeviceptr flag = Allocate(4);
    EXPECT_OK(Launch("wait_flag", PerThreadStream(), flag));
    OnAnotherThread([&] {
      EXPECT_OK(cuStreamQuery_ptsz(nullptr));
      EXPECT_EQ(cuStreamQuery(nullptr), CUDA_ERROR_NOT_READY);
      EXPECT_OK(Launch("set_flag", Stream(), flag));
    });
    EXPECT_OK(cuStreamSynchronize_ptsz(nullptr));
  });
}

TEST_F(Driver, AFullQueueHoldsALaunchBack) {
  InContext([] {
    const Nanos start = Now();
    EXPECT_OK(Launch("work", nullptr, 0, 50 * kMillisecond));
    for (int count = 0; count < 1024; ++count) EXPECT_OK(Launch("work", nullptr, 0));
    EXPECT_GE(Now() - start, 50 * kMillisecond);
  });
}

TEST_F(Driver, CarelessQueriesBreakACapture) {
  InContext([] {
    CUstream stream = Stream(CU_STREAM_DEFAULT);
    CUstream other = Stream();
    const auto capture_with = [&](CUstream queried, CUstreamCaptureMode mode) {
      EXPECT_OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
      OnAnotherThread([&] {
        EXPECT_OK(cuThreadExchangeStreamCaptureMode(&mode));
        cuStreamQuery(queried);
      });
      CUgraph graph = nullptr;
      return cuStreamEndCapture(stream, &graph);
    };
    constexpr CUresult kBroken = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    EXPECT_EQ(capture_with(stream, CU_STREAM_CAPTURE_MODE_RELAXED), kBroken);
    EXPECT_EQ(capture_with(nullptr, CU_STREAM_CAPTURE_MODE_RELAXED), kBroken);
    EXPECT_EQ(capture_with(other, CU_STREAM_CAPTURE_MODE_GLOBAL), kBroken);
    EXPECT_OK(capture_with(other, CU_STREAM_CAPTURE_MODE_RELAXED));
  });
}

TEST_F(Driver, AForkedCaptureMustJoinAndItsBranchesOverlap) {
  InContext([] {
    CUstream stream = Stream();
    CUstream branch = Stream();
    const CUdeviceptr flag = Allocate(4);
    CUgraph graph = nullptr;
    for (const bool joins : {false, true}) {
      EXPECT_OK(cuStreamBeginCapture(stream));
      EXPECT_OK(cuStreamWaitEvent(branch, Recorded(stream), 0));
      EXPECT_OK(Launch("wait_flag", stream, flag));
      EXPECT_OK(Launch("set_flag", branch, flag));
      EXPECT_OK(joins ? cuStreamWaitEvent(stream, Recorded(branch), 0) : CUDA_SUCCESS);
      EXPECT_EQ(cuStreamEndCapture(stream, &graph),
                joins ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    }
    CUgraphExec executable = nullptr;
    EXPECT_OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    EXPECT_OK(cuGraphDestroy(graph));
    for (const unsigned launches : {0U, 1U}) {
      unsigned word = 7;
      EXPECT_OK(cuMemcpyDtoH_v2(&word, flag, sizeof word));
      EXPECT_EQ(word, launches);
      EXPECT_OK(cuGraphLaunch(executable, stream));
      EXPECT_OK(cuStreamSynchronize(stream));
    }
  });
}

TEST_F(Driver, UseAfterDestroyFailsOrAborts) {
  const auto use_after_reset = [] {
    Start();
    CUstream stream = Stream();
    EXPECT_OK(cuDevicePrimaryCtxReset_v2(0));
    _exit(cuStreamQuery(stream) == CUDA_ERROR_INVALID_HANDLE ? 0 : 1);
  };
  EXPECT_EXIT(use_after_reset(), testing::ExitedWithCode(0), "");
  Set("ALIQUOT_SIM_STRICT", "1");
  EXPECT_EXIT(use_after_reset(), testing::KilledBySignal(SIGABRT), "use of a destroyed stream");
}

TEST_F(Driver, FilledManagedMemoryIsReadableAndOnlyOnTheCardsFigure) {
  InContext([] {
    CUdeviceptr address = 0;
    EXPECT_OK(cuMemAllocManaged(&address, kGiB, CU_MEM_ATTACH_GLOBAL));
    EXPECT_OK(cuMemsetD8_v2(address + 1, 9, kGiB - 2));
    EXPECT_OK(cuCtxSynchronize());
    const auto* bytes = reinterpret_cast<const char*>(address);
    EXPECT_THAT((std::array{bytes[0], bytes[1], bytes[kGiB / 2], bytes[kGiB - 2], bytes[kGiB - 1]}),
                testing::ElementsAre(0, 9, 9, 9, 0));
    EXPECT_EQ(UsedMiB(), 518 + 1024);
    EXPECT_EQ(MiBByPid().at(getpid()), 518);
  });
}

TEST_F(Driver, PoolMemoryOutlivesTheContextButIsNotListedWithoutOne) {
  InContext([] {
    CUdeviceptr address = 0;
    EXPECT_OK(cuMemAllocAsync(&address, 100 * kMiB, nullptr));
    Allocate(kGiB);
    EXPECT_OK(cuDevicePrimaryCtxReset_v2(0));
    EXPECT_EQ(UsedMiB(), 128);
    EXPECT_THAT(MiBByPid(), testing::IsEmpty());
  });
}

TEST(ProcAddress, AnswersWithTheExportForTheVersionAndStream) {
  const auto resolve = [](const char* symbol, int version, cuuint64_t flags = 0) -> std::string {
    void* function = nullptr;
    Dl_info info = {};
    if (cuGetProcAddress(symbol, &function, version, flags) != CUDA_SUCCESS) return "";
    return dladdr(function, &info) != 0 && info.dli_sname != nullptr ? info.dli_sname : "?";
  };
  constexpr cuuint64_t kOwn = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
  EXPECT_EQ(resolve("cuCtxCreate", 11030), "cuCtxCreate_v2");
  EXPECT_EQ(resolve("cuCtxCreate", 12040), "cuCtxCreate_v3");
  EXPECT_EQ(resolve("cuCtxCreate", 13000, kOwn), "cuCtxCreate_v4");
  EXPECT_EQ(resolve("cuStreamBeginCapture", 12000, kOwn), "cuStreamBeginCapture_v2_ptsz");
  EXPECT_EQ(resolve("cuMemcpyHtoD", 12000, kOwn), "cuMemcpyHtoD_v2_ptds");
  EXPECT_EQ(resolve("cuTexRefCreate", 12000), "cuTexRefCreate");
  EXPECT_EQ(resolve("cuLaunchKernelEx", 11030), "");
  EXPECT_EQ(resolve("cuMemAlloc_v2", 12000), "");
}

}  // namespace
}  // namespace aliquot::sim
