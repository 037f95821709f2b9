#include "agent/plugin/pinned_memory.h"

#include "census/pinned.h"
#include "core/size.h"

namespace aliquot::agent::plugin {
namespace {

constexpr uint64_t kPinnedStepMiB = 128;
constexpr Nanos kPinnedLingers = 20 * kSecond;

}  // namespace

PinnedMiB ReadPinned(const std::string& runtime_dir) {
  PinnedMiB pinned;
  for (const auto& [uuid, bytes] : census::PinnedBytes(Path(runtime_dir))) {
    if (bytes != 0) pinned[uuid] = static_cast<int64_t>(RoundUp(bytes, kMiB) / kMiB);
  }
  return pinned;
}

PinnedMiB PinnedMemory::Damp(const PinnedMiB& seen, Nanos now) {
  recent_.emplace_back(now, seen);
  while (recent_.front().first < now - kPinnedLingers) recent_.pop_front();
  PinnedMiB peaks;
  for (const auto& [time, cards] : recent_) {
    for (const auto& [uuid, mib] : cards) {
      const auto rounded =
          static_cast<int64_t>(RoundUp(static_cast<uint64_t>(mib), kPinnedStepMiB));
      peaks[uuid] = std::max(peaks[uuid], rounded);
    }
  }
  return peaks;
}

}  // namespace aliquot::agent::plugin
