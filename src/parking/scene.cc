#include "parking/scene.h"

#include "core/size.h"
#include "tenant/reservation.h"

namespace aliquot::parking {
namespace {

// A warden that has not looked for this long while someone waits is stopped or stuck.
constexpr Nanos kLongestSilence = 10 * kSecond;

uint64_t Sum(uint64_t bytes, uint64_t more) { return std::min(bytes + more, kMaxSize); }

void AddRecord(const tenant::Record& record, Nanos now, Party& party) {
  party.held = Sum(party.held, record.TotalHeld());
  party.taking = Sum(party.taking, record.taking);
  party.last_active = std::max({party.last_active, record.last_active, record.last_call});
  // The first process counts, or a tenant that keeps starting more would never leave.
  if (party.arrived_at == 0 || record.arrived_at < party.arrived_at) {
    party.arrived_at = std::min(record.arrived_at, now);
  }
  if (ObstacleIn(record) != nullptr) party.mobility = Mobility::kPinned;
  if (!tenant::InForce(record.wanted_until, now)) return;
  if (party.wanted == 0 || record.wanted_since < party.wanted_since) {
    party.wanted = record.wanted;
    party.wanted_since = record.wanted_since;
  }
}

void AddStanding(const Standing& standing, const Uuid& card, Nanos now, Party& party) {
  party.whereabouts = standing.whereabouts;
  party.arrived_at = std::max(party.arrived_at, standing.woke_at);
  party.last_active = std::max(party.last_active, standing.woke_at);
  party.min_residency = standing.min_residency;
  party.move_time = standing.move_time;
  if (!standing.ObstacleAt(now).empty()) party.mobility = Mobility::kPinned;
  if (party.whereabouts == Whereabouts::kResident) return;
  party.wanted = 0;
  if (party.whereabouts != Whereabouts::kParked) return;
  party.held = party.taking = 0;
  const auto need = std::ranges::find(standing.needs, card.Key(), &Need::card);
  if (need == standing.needs.end() || !tenant::InForce(standing.wanted_until, now)) return;
  party.wanted = need->bytes;
  party.margin = need->margin;
  party.wanted_since = standing.wanted_since;
}

// False if the tenant is not on the card. `looked_at` is its warden's.
bool ReadParty(const Stage& stage, std::string_view name, Party& party, Nanos& looked_at) {
  const tenant::Folder folder(stage.runtime, name);
  Grant grant;
  if (!tenant::ReadGrant(folder.public_grant(), grant, nullptr).ok()) return false;
  const CardGrant* granted = grant.Find(stage.card);
  if (granted == nullptr || grant.name.view() != name || !grant.within.empty() ||
      (grant.state == RunState::kSwapped && !grant.parked) || !folder.HasMembers()) {
    return false;
  }
  party = {
      .key = KeyOfTenant(name), .swappable = grant.swappable, .granted = granted->memory_bytes};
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
  tenant::ForEachRecord(folder.board(), &stage.card,
                        [&](auto, auto&, const auto& record) { AddRecord(record, Now(), party); });
  if (standing) {
    AddStanding(*standing, stage.card, Now(), party);
    looked_at = standing->looked_at;
  }
  // What a tenant says that it wants is believed as far as its grant goes.
  if (party.granted != 0 && party.whereabouts == Whereabouts::kResident) {
    party.wanted = std::min(party.wanted, party.granted);
  }
  return true;
}

bool ReadCardMemory(const Stage& stage, Scene& scene) {
  nvml::nvmlMemory_v2_t detailed{};
  detailed.version = nvml::StructVersion<nvml::nvmlMemory_v2_t>(2);
  nvml::nvmlMemory_t plain{};
  if (stage.nvml.nvmlDeviceGetMemoryInfo_v2(stage.device, &detailed) == nvml::NVML_SUCCESS) {
    plain = {.total = detailed.total - detailed.reserved, .free = detailed.free, .used = 0};
  } else if (stage.nvml.nvmlDeviceGetMemoryInfo(stage.device, &plain) != nvml::NVML_SUCCESS) {
    return false;
  }
  scene.total = plain.total;
  scene.free = plain.free;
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
    if (party.swappable && party.mobility == Mobility::kMovable &&
        party.whereabouts == Whereabouts::kResident &&
        scene.now - std::max(looked_at[index], oldest_want) > kLongestSilence) {
      party.mobility = Mobility::kUnattended;
    }
  }
  // In this order: room that leaves a record or a reservation has by then been taken from the card.
  scene.reserved = tenant::ReservationWatch().ReservedBytes(stage.runtime, stage.card);
  return ReadCardMemory(stage, scene);
}

const char* ObstacleIn(const tenant::Record& record) {
  if (record.held[static_cast<size_t>(tenant::MemoryKind::kManaged)] != 0) {
    return "it holds managed memory, which the driver cannot swap";
  }
  return record.shares_memory != 0
             ? "it has shared card memory with another process (IPC), which the driver cannot swap"
             : nullptr;
}

}  // namespace aliquot::parking
