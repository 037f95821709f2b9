#include "parking/scene.h"

#include "core/size.h"
#include "driver/card_memory.h"
#include "tenant/pod_tag.h"
#include "tenant/reservation.h"

namespace aliquot::parking {
namespace {

// A warden that has not looked for this long while someone waits is stopped or stuck.
constexpr Nanos kLongestSilence = 10 * kSecond;

// So is one whose move outlasts these. Coming to rest alone can take 20 s.
constexpr Nanos kLongestMove = 25 * kSecond;
constexpr Nanos kLongestMovePerGiB = 4 * kSecond;

constexpr auto kManaged = static_cast<size_t>(tenant::MemoryKind::kManaged);

uint64_t Sum(uint64_t bytes, uint64_t more) { return std::min(bytes + more, kMaxSize); }

void AddRecord(const tenant::Record& record, Nanos now, Party& party) {
  // The driver evicts managed memory by itself.
  party.held = Sum(party.held, record.TotalHeld() - record.held[kManaged]);
  party.taking = Sum(party.taking, record.taking);
  party.last_active = std::max({party.last_active, record.last_active, record.last_call});
  // The first process counts, or a tenant that keeps starting more would never leave.
  if (party.arrived_at == 0 || record.arrived_at < party.arrived_at) {
    party.arrived_at = std::min(record.arrived_at, now);
  }
  if (FindObstacle(record) != Obstacle::kNone) party.mobility = Mobility::kPinned;
  if (!tenant::InForce(record.wanted_until, now)) return;
  if (party.wanted == 0 || record.wanted_since < party.wanted_since) {
    party.wanted = record.wanted;
    party.wanted_since = record.wanted_since;
    party.served = record.served != 0;
  }
}

void AddAbsence(const Standing& standing, const Uuid& card, Nanos now, Party& party) {
  party.whereabouts = Whereabouts::kParked;
  party.held = party.taking = party.wanted = 0;
  party.served = false;
  const auto need = std::ranges::find(standing.needs, card.Key(), &Need::card);
  if (need == standing.needs.end() || !tenant::InForce(standing.wanted_until, now)) return;
  party.wanted = need->bytes;
  party.margin = need->margin;
  party.wanted_since = standing.wanted_since;
}

void AddStanding(const Standing& standing, const Uuid& card, Nanos now, Party& party) {
  party.arrived_at = std::max(party.arrived_at, standing.woke_at);
  party.last_active = std::max(party.last_active, standing.woke_at);
  party.min_residency = standing.min_residency;
  party.move_time = standing.move_time;
  if (!standing.ObstacleAt(now).empty() && party.mobility != Mobility::kPinned) {
    party.mobility = standing.only_slow != 0 ? Mobility::kSlow : Mobility::kPinned;
  }
  if (standing.whereabouts == Whereabouts::kResident) return;
  if (standing.whereabouts == Whereabouts::kParked) return AddAbsence(standing, card, now, party);
  party.wanted = 0;
  const auto gib = static_cast<Nanos>(std::min(party.held / kGiB, uint64_t{1024}));
  if (now - standing.looked_at < kLongestMove + gib * kLongestMovePerGiB) {
    party.whereabouts = standing.whereabouts;
  } else {
    party.mobility = Mobility::kPinned;
  }
}

// While one does not use the card, its pod's booking stands for the other containers.
bool IsInitContainer(const tenant::Folder& folder) {
  tenant::PodTag tag;
  return tenant::ReadPodTag(folder, tag).ok() && tag.init;
}

// False if the tenant is not on the card. `looked_at` is its warden's.
bool ReadParty(const Stage& stage, std::string_view name, Party& party, Nanos& looked_at) {
  const tenant::Folder folder(stage.runtime, name);
  Grant grant;
  if (!tenant::ReadGrant(folder.public_grant(), grant, nullptr).ok()) return false;
  const CardGrant* granted = grant.Find(stage.card);
  if (granted == nullptr || grant.name.view() != name || !grant.within.empty() ||
      !folder.HasMembers()) {
    return false;
  }
  party = {
      .key = KeyOfTenant(name), .swappable = grant.swappable, .granted = granted->memory_bytes};
  if (grant.state == RunState::kSwapped) {
    const std::optional<Standing> resuming = ReadStanding(folder, Speaker::kResume);
    if (resuming) AddAbsence(*resuming, stage.card, Now(), party);
    if (resuming || !grant.parked) return resuming.has_value();
  }
  std::optional<Standing> standing = grant.swappable ? ReadStanding(folder) : std::nullopt;
  // `resume` brings a tenant back behind its warden's back.
  if (standing && standing->whereabouts == Whereabouts::kParked && !grant.parked) {
    standing->whereabouts = Whereabouts::kResident;
  }
  if (grant.swappable && !standing) party.mobility = Mobility::kUnattended;
  if (grant.state == RunState::kPaused && !grant.parked) party.mobility = Mobility::kPinned;

  // A warden that died halfway may have left any part of it on the card.
  if (!standing && grant.parked &&
      ReadLastStanding(folder).value_or(Standing()).whereabouts == Whereabouts::kParked) {
    party.whereabouts = Whereabouts::kParked;
    return true;
  }
  bool has_records = false;
  tenant::ForEachRecord(folder.board(), &stage.card, [&](auto, auto&, const auto& record) {
    AddRecord(record, Now(), party);
    has_records = true;
  });
  if (standing) {
    AddStanding(*standing, stage.card, Now(), party);
    looked_at = standing->looked_at;
  }
  return has_records || !IsInitContainer(folder);
}

// What a tenant says is believed as far as its grant goes. It can hold more, after that was
// lowered, but only if the card bears that out.
void Bound(Scene& scene) {
  uint64_t said = 0;
  for (const Party& party : scene.parties()) {
    if (party.whereabouts == Whereabouts::kResident) said = Sum(said, party.held);
  }
  for (Party& party : scene.parties()) {
    const uint64_t most = party.granted != 0 ? party.granted : scene.total;
    if (said > Excess(scene.total, scene.free)) party.held = std::min(party.held, most);
    party.taking = std::min(party.taking, Excess(most, party.held));
    if (party.granted != 0 && party.whereabouts == Whereabouts::kResident) {
      party.wanted = std::min(party.wanted, most);
    }
  }
}

bool ReadCardMemory(const Stage& stage, Scene& scene) {
  const auto memory = driver::ReadCardMemory(stage.nvml, stage.device);
  if (!memory) return false;
  scene.total = memory->usable;
  scene.free = memory->free;
  return true;
}

}  // namespace

bool ReadScene(const Stage& stage, Bells bells, Scene& scene) {
  std::array<Nanos, kMaxParties> looked_at = {};
  Nanos oldest_want = INT64_MAX;
  scene.party_count = 0;
  tenant::ForEachTenant(stage.runtime, [&](std::string_view name) {
    if (scene.party_count == kMaxParties) return;
    Party& party = scene.party_storage[scene.party_count];
    if (!ReadParty(stage, name, party, looked_at[scene.party_count])) return;
    ++scene.party_count;
    if (party.wanted != 0) oldest_want = std::min(oldest_want, party.wanted_since);
    if (bells == Bells::kRing && party.swappable && party.whereabouts == Whereabouts::kResident) {
      Ring(tenant::Folder(stage.runtime, name));
    }
  });
  if (!scene.HasSwappable()) return false;

  scene.now = Now();
  for (size_t index = 0; index < scene.party_count; ++index) {
    Party& party = scene.party_storage[index];
    if (party.swappable && party.mobility < Mobility::kUnattended &&
        party.whereabouts == Whereabouts::kResident &&
        scene.now - std::max(looked_at[index], oldest_want) > kLongestSilence) {
      party.mobility = Mobility::kUnattended;
    }
  }
  // In this order: room that leaves a record or a reservation has by then been taken from the card.
  scene.reserved = tenant::ReservedOn(stage.runtime, stage.card).bytes;
  if (!ReadCardMemory(stage, scene)) return false;
  Bound(scene);
  return true;
}

Obstacle FindObstacle(const tenant::Record& record) {
  if (record.held[kManaged] != 0) return Obstacle::kManagedMemory;
  return record.shares_memory != 0 ? Obstacle::kSharedMemory : Obstacle::kNone;
}

const char* ObstacleIn(const tenant::Record& record) {
  switch (FindObstacle(record)) {
    case Obstacle::kManagedMemory:
      return "it holds managed memory, which the driver cannot swap";
    case Obstacle::kSharedMemory:
      return "it has shared card memory with another process (IPC), which the driver cannot swap";
    case Obstacle::kNone:
      break;
  }
  return nullptr;
}

}  // namespace aliquot::parking
