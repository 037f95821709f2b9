#include "census/usage.h"

#include <numeric>
#include <set>

#include "census/pinned.h"
#include "core/size.h"

namespace aliquot::census {
namespace {

using tenant::Record;

identity::Tier TierOf(const Record& record) {
  const auto tier = static_cast<identity::Tier>(record.identity_tier);
  return tier <= identity::Tier::kListDifference ? tier : identity::Tier::kUnknown;
}

Totals TotalsOf(const Record& record) {
  return Totals::Of(record.card_time, record.borrowed_time, record.waiting_time, record.refusals);
}

ProcessUse MeasureProcess(const Record& before, const Record& after, Nanos interval) {
  const Totals totals = TotalsOf(after);
  const Totals gained = totals.Since(TotalsOf(before));
  return {after.pid, after.driver_pid, TierOf(after),
          Use{.held = after.held,
              .last_active = after.last_active,
              .compute = Percent(gained.card_seconds, interval),
              .borrowed = Percent(gained.borrowed_seconds, interval),
              .waiting = Percent(gained.waiting_seconds, interval),
              .totals = totals,
              .gained = gained}};
}

void Add(Use& total, const Use& part) {
  for (size_t kind = 0; kind < tenant::kMemoryKinds; ++kind) total.held[kind] += part.held[kind];
  total.last_active = std::max(total.last_active, part.last_active);
  total.compute = std::min(total.compute + part.compute, 100.0);
  total.borrowed = std::min(total.borrowed + part.borrowed, total.compute);
  total.waiting = std::max(total.waiting, part.waiting);
  total.totals += part.totals;
  total.gained += part.gained;
}

std::vector<SliceUse> MeasureSlices(const SeenTenant* before, const SeenTenant& after,
                                    const std::vector<SeenCard>& cards, Nanos interval) {
  std::map<std::string_view, const Record*> earlier;
  if (before != nullptr) {
    for (const SeenRecord& seen : before->records) earlier[seen.file.name] = &seen.record;
  }
  const auto measure = [&](const CardGrant& grant) {
    SliceUse slice;
    slice.grant = grant;
    const auto card = std::ranges::find(cards, grant.uuid, &SeenCard::uuid);
    if (card != cards.end()) slice.card_index = card->index;
    for (const SeenRecord& seen : after.records) {
      if (seen.record.card != grant.uuid) continue;
      const auto found = earlier.find(seen.file.name);
      slice.processes.push_back(MeasureProcess(found != earlier.end() ? *found->second : Record(),
                                               seen.record, interval));
      Add(slice.use, slice.processes.back().use);
    }
    std::ranges::sort(slice.processes, {}, &ProcessUse::pid);
    return slice;
  };

  std::vector<SliceUse> slices;
  for (const CardGrant& grant : after.grant.cards()) slices.push_back(measure(grant));
  // What a tenant holds is shown even where its grant does not account for it.
  for (const SeenCard& card : cards) {
    if (after.grant.Find(card.uuid) != nullptr) continue;
    SliceUse slice = measure({.uuid = card.uuid});
    if (!slice.processes.empty()) slices.push_back(std::move(slice));
  }
  return slices;
}

// NVML numbers processes as the host does or as its caller does, depending on the driver, and a
// record has the process's own number and the one that NVML gave to the process itself.
bool Describes(const SeenRecord& seen, const ListedProcess& listed, uint64_t own_namespace) {
  const Record& record = seen.record;
  if (!listed.facts) return record.driver_pid == listed.pid;
  const ProcessFacts& facts = *listed.facts;
  // No user can hide another's process by claiming its number.
  if (seen.writer != 0 && seen.writer != facts.user) return false;
  if (record.driver_pid == listed.pid && record.driver_pid != record.pid) return true;
  if (record.pid != facts.innermost_pid) return false;
  if (record.pid_namespace == 0) return true;
  if (facts.pid_namespace != 0) return record.pid_namespace == facts.pid_namespace;
  return facts.in_child_namespace == (record.pid_namespace != own_namespace);
}

// A record stands for one process. A user who may not see other users' namespaces can find several
// that fit, such as the first process of each container, and then the size decides.
void DropMembers(CardUse& use, const Census& census, uint64_t own_namespace,
                 std::set<std::string_view>& matched) {
  SeenCard& card = use.card;
  for (const auto& [name, tenant] : census.tenants) {
    if (card.processes.empty()) return;
    for (const SeenRecord& seen : tenant.records) {
      if (seen.record.card != card.uuid || matched.contains(seen.file.name)) continue;
      const auto distance = [&, held = seen.record.TotalHeld()](const ListedProcess& listed) {
        const uint64_t bytes = listed.bytes.value_or(0);
        return Describes(seen, listed, own_namespace) ? Excess(bytes, held) + Excess(held, bytes)
                                                      : UINT64_MAX;
      };
      const auto best = std::ranges::min_element(card.processes, {}, distance);
      if (best == card.processes.end() || distance(*best) == UINT64_MAX) continue;
      use.members[best->pid] = census.Chain(tenant).back()->name;
      card.processes.erase(best);
      matched.insert(seen.file.name);
    }
  }
}

void AddGrants(CardUse& card, const std::vector<TenantUse>& tenants) {
  struct Sum {
    uint64_t memory = 0;
    int compute = 0;
  };
  struct PodSums {
    Sum init;
    Sum others;
  };
  std::map<std::string_view, PodSums> by_pod;
  for (const TenantUse& tenant : tenants) {
    for (const SliceUse& slice : tenant.slices) {
      if (tenant.depth > 0 || slice.grant.uuid != card.card.uuid) continue;
      card.compute = std::min(card.compute + slice.use.compute, 100.0);
      const std::optional<tenant::PodTag>& pod = tenant.pod;
      PodSums& sums = by_pod[pod ? pod->uid.view() : ""];
      Sum& sum = pod && pod->init ? sums.init : sums.others;
      sum.compute += slice.grant.compute;
      if (tenant.state != RunState::kSwapped) sum.memory += slice.grant.memory_bytes;
    }
  }
  for (const auto& [uid, sums] : by_pod) {
    card.memory_granted += std::max(sums.init.memory, sums.others.memory);
    card.compute_granted += std::max(sums.init.compute, sums.others.compute);
  }
}

std::optional<ParkingUse> MeasureParking(const SeenTenant& seen) {
  if (!seen.grant.swappable) return std::nullopt;
  const parking::Standing standing = seen.standing.value_or(parking::Standing());
  return ParkingUse{.parked = seen.grant.parked && seen.grant.state == RunState::kSwapped,
                    .attended = seen.standing.has_value(),
                    .obstacle = ParkingObstacle(seen),
                    .parkings = standing.parkings,
                    .wakings = standing.wakings,
                    .parking_seconds = static_cast<double>(standing.parking_time) / kSecond,
                    .waking_seconds = static_cast<double>(standing.waking_time) / kSecond};
}

}  // namespace

const char* TenantUse::StateName() const {
  if (!damage.empty()) return "damaged";
  return parking && parking->parked ? "parked" : ToString(state);
}

uint64_t Use::memory() const { return std::accumulate(held.begin(), held.end(), uint64_t{0}); }

CardUse SortOutProcesses(SeenCard card, const Census& before, const Census& after,
                         uint64_t own_pid_namespace) {
  CardUse use = {.card = std::move(card)};
  std::set<std::string_view> matched;
  DropMembers(use, after, own_pid_namespace, matched);
  DropMembers(use, before, own_pid_namespace, matched);
  return use;
}

Usage MeasureUsage(const Census& before, std::vector<SeenCard> cards, const Census& after,
                   uint64_t own_pid_namespace) {
  Usage usage;
  usage.interval = after.taken_at - before.taken_at;

  // Two pods can have one label while one replaces the other.
  using Lineage = std::vector<std::pair<std::string, std::string_view>>;
  std::map<Lineage, TenantUse> by_lineage;
  for (const auto& [name, seen] : after.tenants) {
    if (seen.pod && seen.pod->init && seen.records.empty()) continue;
    Lineage lineage;
    RunState state = RunState::kRunning;
    for (const SeenTenant* link : after.Chain(seen)) {
      lineage.emplace(lineage.begin(), link->Label(), link->name);
      state = std::max(state, link->grant.state);
    }
    by_lineage[lineage] = {.name = name,
                           .label = seen.Label(),
                           .pod = seen.pod,
                           .owner = seen.owner,
                           .policy = seen.grant.policy,
                           .priority = seen.grant.priority,
                           .state = state,
                           .within = seen.within,
                           .depth = lineage.size() - 1,
                           .from_environment = seen.grant.from_environment,
                           .damage = seen.damage,
                           .parking = MeasureParking(*after.Chain(seen).back()),
                           .slices = MeasureSlices(before.Find(name), seen, cards, usage.interval)};
  }
  usage.tenants.reserve(by_lineage.size());
  for (auto& [lineage, tenant] : by_lineage) usage.tenants.push_back(std::move(tenant));

  for (SeenCard& card : cards) {
    usage.cards.push_back(SortOutProcesses(std::move(card), before, after, own_pid_namespace));
    AddGrants(usage.cards.back(), usage.tenants);
  }
  return usage;
}

}  // namespace aliquot::census
