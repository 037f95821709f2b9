#include "preload/neighbourhood.h"

#include "tenant/folder.h"

namespace aliquot::preload {
namespace {

constexpr Nanos kDiscoveryInterval = 20 * kMillisecond;
constexpr size_t kOnCardPerDiscovery = 24;
constexpr size_t kElsewherePerDiscovery = 4;
constexpr int kBusyPerSkippedCheck = 8;
constexpr size_t kActivePerLook = 12;
constexpr size_t kQuietPerLook = 2;

// The descriptors count against the program's own limit.
constexpr int kMostOpenFiles = 24;
constexpr size_t kMostPeersOfOneTenant = 256;
constexpr size_t kMostPeers = 2048;

constexpr Nanos kActiveFor = kSecond;

// A process that claims the card but has been silent this long may be dead.
constexpr Nanos kSuspiciousSilence = 10 * kMillisecond;

// A longer gap between looks means that we slept, and saw nothing of that time.
constexpr Nanos kLongestAuditedGap = 10 * kMillisecond;

bool IsActive(const tenant::Record& record, Nanos now) {
  return now - record.last_active < kActiveFor;
}

// Visits up to `most` of the items that `wanted` picks, going on from where the last call stopped.
template <typename Item, typename Wanted, typename Visit>
void RoundRobin(const Bag<Item>& items, size_t& next, size_t most, Wanted wanted, Visit visit) {
  for (size_t step = 0; step < items.size() && most > 0; ++step) {
    next = next + 1 < items.size() ? next + 1 : 0;
    if (!wanted(items[next])) continue;
    visit(items[next]);
    --most;
  }
}

}  // namespace

Neighbourhood::~Neighbourhood() {
  for (Peer& peer : peers_) Close(peer);
  for (Tenant* tenant : on_card_) Delete(tenant);
  for (Tenant* tenant : elsewhere_) Delete(tenant);
}

void Neighbourhood::Open(const Path& runtime, const tenant::Record& self) {
  runtime_ = runtime;
  self_ = self;
}

void Neighbourhood::Look(Nanos now, const pacing::Terms& terms, const pacing::Account& own,
                         bool own_busy, Discovery discovery) {
  if (runtime_.empty()) return;
  if (now >= next_discovery_ + (discovery == Discovery::kWhenDue ? 0 : kDiscoveryInterval)) {
    // New tenants are looked for each time. On a crowded card the known ones are checked less
    // often.
    if (++discoveries_ % std::max(1, others_busy_ / kBusyPerSkippedCheck) == 0) CheckKnownTenants();
    if (runtime_watch_.Changed(runtime_)) ListTenants();
    next_discovery_ = now + kDiscoveryInterval;
  }
  ReadSomePeers(now, terms.priority);
  Summarise(now, own, own_busy);
  last_look_ = now;
}

void Neighbourhood::CheckKnownTenants() {
  const auto all = [](const Tenant*) { return true; };
  RoundRobin(on_card_, next_on_card_, kOnCardPerDiscovery, all, [&](Tenant* t) { Inspect(*t); });
  // A file system that reuses inodes can give a new tenant an old one's key.
  bool moved = false;
  RoundRobin(elsewhere_, next_elsewhere_, kElsewherePerDiscovery, all, [&](Tenant* tenant) {
    Inspect(*tenant);
    moved |= tenant->on_card;
  });
  if (moved)
    elsewhere_.RemoveIf([&](Tenant* t) { return t->on_card && on_card_.Add(t) != nullptr; });
}

void Neighbourhood::ListTenants() {
  DIR* entries = opendir(runtime_.c_str());
  const dirent* entry = nullptr;
  for (size_t count = 0;
       entries != nullptr && count < tenant::kMaxTenants && (entry = readdir(entries)) != nullptr;
       ++count) {
    if (!IsValidTenantName(entry->d_name)) continue;
    const uint64_t key = (Hash(entry->d_name) ^ entry->d_ino << 1U) | 1U;
    if (Tenant** known = by_key_.Find(key)) {
      (*known)->listed = true;
    } else if (auto* tenant = New<Tenant>()) {
      tenant->name = TenantName(entry->d_name);
      tenant->key = key;
      tenant->listed = true;
      Inspect(*tenant);
      by_key_.Put(key, tenant);
      (tenant->on_card ? on_card_ : elsewhere_).Add(tenant);
    }
  }
  if (entries != nullptr) closedir(entries);

  const auto remove_if_gone = [&](Tenant* tenant) {
    if (std::exchange(tenant->listed, false)) return false;
    DropUnlistedPeers(*tenant);
    by_key_.Erase(tenant->key);
    Delete(tenant);
    return true;
  };
  on_card_.RemoveIf(remove_if_gone);
  elsewhere_.RemoveIf(remove_if_gone);
}

void Neighbourhood::Inspect(Tenant& tenant) {
  const tenant::Folder folder(runtime_, tenant.name.view());
  if (tenant.grant_watch.Changed(folder.public_grant())) {
    Grant grant;
    const bool readable = tenant::ReadGrant(folder.public_grant(), grant, nullptr).ok();
    const CardGrant* card = readable && grant.within.empty() ? grant.Find(self_.card) : nullptr;
    // A tenant that spoils its grant is still busy on the card, but has no claim on anyone.
    tenant.on_card |= card != nullptr;
    tenant.terms = card != nullptr ? pacing::Terms{card->compute, grant.policy, grant.priority}
                                   : pacing::Terms{0, Policy::kDisable, kMaxPriority};
  }
  if (tenant.on_card && tenant.board_watch.Changed(folder.board())) ListPeers(tenant);
}

void Neighbourhood::ListPeers(Tenant& tenant) {
  size_t count = 0;
  const auto visit = [&](std::string_view name, tenant::Fd&, const tenant::Record& record) {
    const bool is_self = record.tenant_key == self_.tenant_key && record.pid == self_.pid &&
                         record.pid_namespace == self_.pid_namespace;
    if (is_self || ++count > kMostPeersOfOneTenant) return;
    Peer* peer = std::ranges::find_if(peers_, [&](const Peer& known) {
      return known.tenant == &tenant && known.name.view() == name;
    });
    if (peer == peers_.end()) {
      peer = peers_.size() < kMostPeers ? peers_.Add({}) : nullptr;
      if (peer == nullptr) return;
      peer->tenant = &tenant;
      peer->name = Text<64>(name);
    }
    peer->record = record;
    peer->listed = true;
  };
  tenant::ForEachRecord(tenant::Folder(runtime_, tenant.name.view()).board(), &self_.card, visit);
  DropUnlistedPeers(tenant);
}

void Neighbourhood::DropUnlistedPeers(const Tenant& tenant) {
  peers_.RemoveIf([&](Peer& peer) {
    if (peer.tenant != &tenant || std::exchange(peer.listed, false)) return false;
    Close(peer);
    return true;
  });
}

void Neighbourhood::ReadSomePeers(Nanos now, int own_priority) {
  const auto urgent = [&](const Peer& peer) {
    return IsActive(peer.record, now) || peer.tenant->terms.priority < own_priority;
  };
  const auto quiet = [&](const Peer& peer) { return !urgent(peer); };
  const bool few = peers_.size() <= kMostOpenFiles;
  RoundRobin(peers_, next_active_, kActivePerLook, urgent, [&](Peer& p) { Read(p, true, now); });
  RoundRobin(peers_, next_quiet_, kQuietPerLook, quiet, [&](Peer& p) { Read(p, few, now); });
}

void Neighbourhood::Read(Peer& peer, bool keep_open, Nanos now) {
  const bool was_open = peer.fd >= 0;
  if (!was_open) {
    const Path board = tenant::Folder(runtime_, peer.tenant->name.view()).board();
    struct stat status {};
    peer.fd =
        tenant::OpenRegular(tenant::Join(board, peer.name.view()), O_RDONLY, &status).Release();
    peer.id = tenant::FileId::Of(status);
    open_files_ += peer.fd >= 0 ? 1 : 0;
  }
  tenant::Fd file(peer.fd);
  const auto record = tenant::ReadRecord(file);
  const bool silent = record && now - record->last_active > kSuspiciousSilence;
  const bool claims = record && std::max(record->busy_until, record->waiting_until) > now;
  // A dead process must hold up nobody, and is otherwise looked for only now and then.
  const bool check = silent && (claims || now - last_look_ > kLongestAuditedGap ||
                                now / kActiveFor != last_look_ / kActiveFor || !was_open);
  const bool dead = check && !tenant::IsAlive(file);
  file.Release();

  peer.record = record && !dead ? *record : tenant::Record();
  if (!record || dead || !keep_open || open_files_ > kMostOpenFiles) Close(peer);
  if (dead) peer.tenant->board_watch = {};
}

// The program may have closed the descriptor and opened something else under its number.
void Neighbourhood::Close(Peer& peer) {
  if (peer.fd < 0) return;
  struct stat status {};
  if (fstat(peer.fd, &status) == 0 && tenant::FileId::Of(status) == peer.id) close(peer.fd);
  peer.fd = -1;
  --open_files_;
}

void Neighbourhood::Summarise(Nanos now, const pacing::Account& own, bool own_busy) {
  view_.Clear();
  viewed_.Clear();
  others_busy_ = others_paying_ = 0;
  int waiting_tenants = 0;
  for (const Peer& peer : peers_) {
    const tenant::Record& record = peer.record;
    const bool busy = tenant::InForce(record.busy_until, now);
    others_busy_ += busy ? 1 : 0;
    others_paying_ += busy && record.uncharged == 0 ? 1 : 0;
    if (record.tenant_key == self_.tenant_key || record.tenant_key == 0) continue;

    Tenant& tenant = *peer.tenant;
    if (tenant.view_index >= viewed_.size() || viewed_[tenant.view_index] != &tenant) {
      tenant.view_index = viewed_.size();
      if (viewed_.Add(&tenant) == nullptr || view_.Add({tenant.terms, {}}) == nullptr) break;
    }
    pacing::Neighbour& neighbour = view_[tenant.view_index];
    neighbour.active |= IsActive(record, now);
    const bool waiting = tenant::InForce(record.waiting_until, now);
    if (!busy && !waiting) continue;
    const int priority = std::max(tenant.terms.priority, record.priority);
    if (!neighbour.Wants() || priority < neighbour.terms.priority) {
      neighbour.terms.priority = priority;
    }
    waiting_tenants += waiting && !neighbour.waiting ? 1 : 0;
    neighbour.busy += busy ? 1 : 0;
    neighbour.waiting |= waiting;
    neighbour.account = {std::max(neighbour.account.paid_until, record.paid_until),
                         std::max(neighbour.account.borrow_clock, record.borrow_clock)};
  }

  // The time since the last look went to the busy or, on an idle card, was kept for the waiting.
  const Nanos elapsed = std::min(now - last_look_, kLongestAuditedGap);
  const int all_busy = others_busy_ + (own_busy ? 1 : 0);
  for (size_t index = 0; index < view_.size(); ++index) {
    pacing::Neighbour& neighbour = view_[index];
    if (!neighbour.Wants()) continue;
    const Nanos part =
        all_busy > 0 ? elapsed * neighbour.busy / all_busy : elapsed / waiting_tenants;
    neighbour.account = viewed_[index]->audit.Check(neighbour, part, own, now);
  }
}

}  // namespace aliquot::preload
