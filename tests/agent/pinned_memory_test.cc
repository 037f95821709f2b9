#include "agent/plugin/pinned_memory.h"

#include <gtest/gtest.h>

namespace aliquot::agent::plugin {
namespace {

TEST(PinnedMemory, RisesAtOnceAndFallsOnlyAfterAQuietTime) {
  PinnedMemory pinned;
  EXPECT_EQ(pinned.Damp({{"a", 1000}}, 0), (PinnedMiB{{"a", 1024}}));
  const PinnedMiB peak = {{"a", 2048}};
  for (Nanos second = 1; second <= 60; ++second) {
    const PinnedMiB seen = second % 2 == 1 ? PinnedMiB{{"a", 1960 + second}} : PinnedMiB{};
    EXPECT_EQ(pinned.Damp(seen, second * kSecond), peak);
  }
  EXPECT_EQ(pinned.Damp({}, 79 * kSecond), peak);
  EXPECT_TRUE(pinned.Damp({}, 80 * kSecond).empty());
}

}  // namespace
}  // namespace aliquot::agent::plugin
