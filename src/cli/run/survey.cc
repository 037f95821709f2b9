#include "cli/run/survey.h"

#include "census/pinned.h"
#include "cli/tenants.h"
#include "core/size.h"
#include "tenant/board.h"
#include "tenant/reservation.h"

namespace aliquot::cli {
namespace {

// The card's figure of used memory is a few MiB above the sum of its processes' figures, even when
// there are none. Counting that would keep two halves from fitting on one card.
constexpr uint64_t kDriverSlack = 16 * kMiB;

std::string Holder(const Grant& grant, uid_t user, const char* remark = "") {
  return std::string(grant.name.c_str()) + " (" + UserName(user) + remark + ")";
}

// What a tenant's processes say that they have on the card, and the slack for each of them.
uint64_t Resident(const Tenant& tenant, const Uuid& card, uint64_t& slack) {
  uint64_t bytes = 0;
  tenant::ForEachRecord(tenant.folder.board(), &card, [&](auto, auto&, tenant::Record record) {
    record.held[static_cast<size_t>(tenant::MemoryKind::kManaged)] = 0;
    bytes = std::min(bytes + std::min(record.TotalHeld(), kMaxSize), kMaxSize);
    slack += kDriverSlack;
  });
  return bytes;
}

bool IsMoving(const Tenant& tenant) {
  const auto standing = parking::ReadStanding(tenant.folder);
  return standing && (standing->whereabouts == parking::Whereabouts::kLeaving ||
                      standing->whereabouts == parking::Whereabouts::kReturning);
}

CardRoom WholeCard(const Card& card, const std::vector<Tenant>& tenants, const Path& runtime,
                   uint64_t pinned) {
  CardRoom room{card.index, card.uuid, card.total_bytes, 100, {}};
  uint64_t unexplained = Excess(card.total_bytes, card.free_bytes);
  uint64_t slack = kDriverSlack;
  for (const Tenant& tenant : tenants) {
    const CardGrant* granted = tenant.grant.Find(card.uuid);
    if (granted == nullptr || !tenant.grant.within.empty()) continue;
    if (tenant.grant.swappable) {
      const uint64_t held = Resident(tenant, card.uuid, slack);
      if (IsMoving(tenant) || tenant.grant.state != RunState::kSwapped)
        unexplained = Excess(unexplained, held);
      room.swappable_bytes += std::max(granted->memory_bytes, held);
      room.claims.push_back(
          {Holder(tenant.grant, tenant.owner, ", swappable"), 0, granted->compute});
      continue;
    }
    if (tenant.grant.state == RunState::kSwapped) {
      room.claims.push_back({Holder(tenant.grant, tenant.owner, ", swapped"), 0, granted->compute});
      continue;
    }
    // A record is believed only as far as the card bears it out.
    const uint64_t resident = std::min(Resident(tenant, card.uuid, slack), unexplained);
    unexplained -= resident;
    room.claims.push_back({Holder(tenant.grant, tenant.owner),
                           std::max(granted->memory_bytes, resident), granted->compute});
  }
  if (pinned != 0) room.claims.push_back({"swappable tenants that cannot be parked", pinned, 0});
  if (unexplained > slack) room.claims.push_back({"processes of no tenant", unexplained, 0});
  const tenant::Reserved reserved = tenant::ReservedOn(runtime, card.uuid);
  if (const uint64_t kept = reserved.bytes - reserved.for_swappable) {
    room.claims.push_back({"kept for a tenant that is resuming", kept, 0});
  }
  return room;
}

CardRoom Slice(const Card& card, const CardGrant& slice, const std::vector<Tenant>& tenants,
               const TenantName& outer) {
  CardRoom room{card.index, card.uuid, card.total_bytes, slice.compute, {}};
  if (slice.memory_bytes != 0) room.memory_bytes = slice.memory_bytes;
  if (slice.compute == 0) room.compute = 100;
  for (const Tenant& tenant : tenants) {
    const CardGrant* granted = tenant.grant.Find(card.uuid);
    if (granted == nullptr || tenant.grant.within != outer) continue;
    const bool swapped = tenant.grant.state == RunState::kSwapped;
    room.claims.push_back({Holder(tenant.grant, tenant.owner), swapped ? 0 : granted->memory_bytes,
                           granted->compute});
  }
  return room;
}

}  // namespace

std::vector<CardRoom> Survey(Machine& machine, const std::optional<Outer>& outer,
                             const std::vector<Waiter>& waiters, std::string_view except) {
  std::vector<Tenant> tenants = ListTenants(machine.runtime());
  std::erase_if(tenants, [&](const Tenant& tenant) { return tenant.name == except; });
  const TenantName scope = outer ? outer->grant.name : TenantName();

  std::map<std::string, uint64_t> pinned;
  if (!outer && std::ranges::any_of(tenants, [](auto& tenant) { return tenant.grant.swappable; })) {
    pinned = census::PinnedBytes(machine.runtime());
  }

  std::vector<CardRoom> rooms;
  for (const Card& card : machine.Cards()) {
    const CardGrant* slice = outer ? outer->grant.Find(card.uuid) : nullptr;
    if (card.has_mig || (outer && slice == nullptr)) continue;
    CardRoom room =
        outer ? Slice(card, *slice, tenants, scope)
              : WholeCard(card, tenants, machine.runtime(), pinned[card.uuid.ToText().c_str()]);
    for (const auto& [user, wish] : waiters) {
      const CardGrant* asked = wish.Find(card.uuid);
      if (asked == nullptr || wish.within != scope) continue;
      room.claims.push_back({Holder(wish, user, ", waiting"), asked->memory_bytes, asked->compute});
    }
    rooms.push_back(std::move(room));
  }
  return rooms;
}

}  // namespace aliquot::cli
