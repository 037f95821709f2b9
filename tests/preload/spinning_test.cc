#include <gtest/gtest.h>

#include <thread>

#include "preload/query_notice.h"

namespace aliquot::preload {
namespace {

TEST(QueryNotice, HoldsALaunchForTheLongestSpinAndNoLonger) {
  QueryNotice notice;
  const Nanos before = Now();
  notice.Raise();
  notice.WaitOut();
  EXPECT_GE(Now() - before, kLongestSpinForSampler);
  EXPECT_TRUE(notice.raised());
  notice.Lower();
  EXPECT_FALSE(notice.raised());
}

TEST(Lock, SpinningFirstStillWaitsForASlowHolder) {
  Mutex mutex;
  std::atomic<bool> asking = false;
  bool released = false;
  mutex.lock();
  std::thread other([&] {
    asking = true;
    const Lock lock(mutex, SpinningFirst());
    EXPECT_TRUE(released);
  });
  while (!asking) std::this_thread::yield();
  std::this_thread::sleep_for(std::chrono::nanoseconds(100 * kLongestSpinForSampler));
  released = true;
  mutex.unlock();
  other.join();
}

}  // namespace
}  // namespace aliquot::preload
