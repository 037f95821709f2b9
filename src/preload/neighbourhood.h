// What the other processes on one card say on the board.
//
// Looking costs a bounded number of system calls however many tenants there are: active records
// are read often, and the rest of the runtime directory a part at a time. Not thread-safe.
#pragma once

#include "pacing/rules.h"
#include "preload/handle_map.h"
#include "tenant/board.h"

namespace aliquot::preload {

// When to look for new tenants and processes. A launch leaves that to a sampler that is awake.
enum class Discovery { kWhenDue, kWhenOverdue };

class Neighbourhood {
 public:
  Neighbourhood() = default;
  Neighbourhood(const Neighbourhood&) = delete;
  Neighbourhood& operator=(const Neighbourhood&) = delete;
  ~Neighbourhood();

  // `self` tells our own record and those of our tenant from the rest. Until this is called there
  // are no neighbours.
  void Open(const Path& runtime, const tenant::Record& self);

  // `own`: our tenant's terms and account. `own_busy`: whether this process has work in flight.
  void Look(Nanos now, const pacing::Terms& terms, const pacing::Account& own, bool own_busy,
            Discovery discovery = Discovery::kWhenDue);

  // The other tenants that have a process on the card, as of the last look.
  std::span<const pacing::Neighbour> neighbours() const { return {view_.begin(), view_.size()}; }

  // Other processes that pay for work in flight, those of our own tenant included.
  int others_busy() const { return others_paying_; }

  // The same with those that only had work a moment ago. Their samplers are awake as well.
  int crowd() const { return others_busy_; }

 private:
  struct Tenant {
    TenantName name;
    uint64_t key = 0;  // Changes when another folder takes the name.
    tenant::ChangeWatch grant_watch;
    tenant::ChangeWatch board_watch;
    pacing::Terms terms;
    pacing::Audit audit;
    bool on_card = false;
    bool listed = false;
    size_t view_index = 0;
  };

  struct Peer {
    Tenant* tenant = nullptr;
    Text<64> name;
    tenant::FileId id;
    int fd = -1;  // Kept open only while the peer is active, and only for a few peers.
    bool listed = false;
    tenant::Record record;
  };

  void CheckKnownTenants();
  void ListTenants();
  void Inspect(Tenant& tenant);
  void ListPeers(Tenant& tenant);
  void DropUnlistedPeers(const Tenant& tenant);
  void ReadSomePeers(Nanos now, int own_priority);
  void Read(Peer& peer, bool keep_open, Nanos now);
  void Close(Peer& peer);
  void Summarise(Nanos now, const pacing::Account& own, bool own_busy);

  Path runtime_;
  tenant::Record self_;
  tenant::ChangeWatch runtime_watch_;
  Bag<Tenant*> on_card_;
  Bag<Tenant*> elsewhere_;
  HandleMap<Tenant*> by_key_;
  Bag<Peer> peers_;
  int open_files_ = 0;

  // Where each round robin stands.
  size_t next_on_card_ = 0;
  size_t next_elsewhere_ = 0;
  size_t next_active_ = 0;
  size_t next_quiet_ = 0;

  Nanos last_look_ = 0;
  Nanos next_discovery_ = 0;
  int64_t discoveries_ = 0;
  Bag<pacing::Neighbour> view_;
  Bag<Tenant*> viewed_;  // Parallel to view_.
  int others_busy_ = 0;
  int others_paying_ = 0;
};

}  // namespace aliquot::preload
