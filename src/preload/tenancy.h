// The tenants that this process belongs to, innermost first, and what they allow it now.
#pragma once

#include "pacing/rules.h"
#include "preload/support.h"
#include "tenant/environment.h"
#include "tenant/folder.h"
#include "tenant/ledger.h"

namespace aliquot::preload {

// What one tenant of the chain allows on one card.
struct Limits {
  uint64_t memory_bytes = 0;  // 0: no limit.
  pacing::Terms terms;
};

class Tenancy {
 public:
  // Starts the names of the folders of tenants that are made from variables.
  static constexpr const char* kEnvironmentPrefix = "env-";

  // Finds the grants and joins their ledgers. With no grant and no variables, depth() is 0.
  Status Open();

  // Whether Open would find a swappable tenant. Empty if a grant cannot be read.
  static std::optional<bool> PeekSwappable();

  size_t depth() const { return depth_; }
  tenant::Ledger& ledger(size_t level) const { return levels_[level]->ledger; }
  const tenant::EnvironmentLimits& environment() const { return environment_; }

  // The cards that the process may see, in its order. No value if it may see whatever is there.
  std::optional<std::span<const Uuid>> visible_cards() const;

  // HAMi's indexed variables count cards as NVML does or, under a grant, as the grant does.
  Limits LimitsOn(size_t level, const Uuid& card, size_t nvml_index);

  // Of the outermost tenant, which is the one that neighbours see.
  const Path& runtime() const { return outermost().paths.runtime; }
  bool swappable() const { return swappable_; }
  bool use_broker() const { return outermost().paths.use_broker || environment_.use_broker; }

  // The name of the innermost tenant, if it is not the outermost.
  TenantName InnerName();

  // Empty for a tenant made from variables.
  TenantName OutermostName();

  // Finds the outermost tenant's folder. A tenant made from variables gets one for each card.
  Status EnterFolder(const Uuid& card, const Limits& limits, tenant::Folder& folder,
                     tenant::Mapping& membership);

  // Whether a grant has changed, or a pause is on. Cheap enough for every launch.
  bool NeedsAttention() const {
    for (size_t level = 0; level < depth_; ++level) {
      if (epochs_[level].announced->load(std::memory_order_acquire) != epochs_[level].seen) {
        return true;
      }
    }
    return paused();
  }

  // Reads the grants again if a change was announced or, once in a while, if a file has changed.
  void Refresh(Nanos now);

  // Rises whenever Refresh finds a change.
  uint32_t version() const { return version_.load(std::memory_order_acquire); }
  bool paused() const { return paused_.load(std::memory_order_relaxed); }

  // Whether the gate is closed. Calls that are already inside go on, until the pause begins.
  bool parked() const { return parked_.load(std::memory_order_relaxed); }

  // Blocks for as long as the tenant is paused.
  void WaitOutPause() {
    if (!NeedsAttention()) [[likely]]
      return;
    for (Refresh(Now()); paused(); Refresh(Now())) SleepThroughPause();
  }

  // These return early if a change is announced.
  void SleepThroughPause();
  void SleepWhileParked();

 private:
  struct Level {
    Path grant_file;  // Empty for the tenant that the variables describe.
    Grant grant;
    GrantPaths paths;
    tenant::Ledger ledger;
    tenant::Mapping membership;
    tenant::ChangeWatch grant_watch;
    bool unreadable = false;
  };

  // Of one level's grant.
  struct Epoch {
    const std::atomic<uint32_t>* announced = nullptr;
    std::atomic<uint32_t> seen = 0;
  };

  const Level& outermost() const { return *levels_[depth_ - 1]; }
  Status AddChain(Path grant_file);
  Status AddEnvironment();
  Status Add(Level* level);
  void Reread(Level& level);

  // Every launch reads these three, and a Python program has pushed them out of the caches since
  // the last. So they lie together.
  size_t depth_ = 0;
  std::atomic<bool> paused_ = false;
  std::array<Epoch, kMaxNesting> epochs_;

  tenant::EnvironmentLimits environment_;
  std::array<Level*, kMaxNesting> levels_ = {};
  std::array<Uuid, kMaxCards> visible_;
  size_t visible_count_ = 0;
  bool swappable_ = false;

  Mutex mutex_;  // Guards the levels' grants.
  std::atomic<Nanos> next_check_ = 0;
  std::atomic<uint32_t> version_ = 1;
  std::atomic<bool> parked_ = false;
};

}  // namespace aliquot::preload
