#include "agent/cards/inventory.h"

#include <cmath>

#include "agent/cards/links.h"
#include "agent/cards/mig_offer.h"
#include "core/size.h"
#include "placement/config.h"

namespace aliquot::agent::cards {
namespace {

constexpr uint64_t kUnmanagedStep = 128 * kMiB;
constexpr size_t kUnmanagedSightings = 3;

// Rounds down, but not 100 x 1.15 to 114.
int64_t Scaled(int64_t amount, double scaling) {
  return static_cast<int64_t>(std::floor(static_cast<double>(amount) * scaling + 1e-6));
}

Card CardFrom(const SeenCard& seen, const settings::Settings& settings) {
  Card card;
  card.memory_mib = seen.memory_bytes ? static_cast<int64_t>(*seen.memory_bytes / kMiB)
                                      : settings.fallback_memory_mib;
  if (seen.memory_is_hosts && settings.fallback_memory_mib != 0) {
    card.memory_mib = std::min(card.memory_mib, settings.fallback_memory_mib);
  }
  card.numa_node = seen.numa_node;
  card.device_nodes = seen.device_nodes;
  card.pci_address = seen.pci_address;
  card.offer.capacity = {settings.split_count, Scaled(card.memory_mib, settings.memory_scaling),
                         Scaled(100, settings.core_scaling)};
  card.offer.index = seen.index;
  card.offer.numa = seen.numa_node.value_or(0);
  card.offer.vendor = placement::Vendor().word;
  card.offer.uuid = seen.uuid;
  card.offer.type = seen.name.starts_with("NVIDIA") ? seen.name : "NVIDIA-" + seen.name;
  return card;
}

const char* WhyUnfit(const SeenCard& seen, const settings::Settings& settings) {
  if (const char* reason = WhyModeUnfit(seen, settings)) return reason;
  if (!seen.memory_bytes && settings.fallback_memory_mib == 0) {
    return "it does not report its memory; set preConfiguredDeviceMemory";
  }
  return nullptr;
}

std::string SkipLine(const SeenCard& seen, const std::string& reason) {
  const std::string name = seen.uuid.empty() ? "" : " (" + seen.uuid + ")";
  return "card " + std::to_string(seen.index) + name + " is not offered: " + reason;
}

std::string PendingLine(const SeenCard& seen) {
  return "card " + std::to_string(seen.index) + " (" + seen.uuid + ") will " +
         (seen.mig ? "leave" : "enter") +
         " MIG mode at its next reset, and fail its pods; to cancel that, run nvidia-smi -i " +
         seen.uuid + " -mig " + (seen.mig ? "1" : "0");
}

}  // namespace

void UnmanagedMemory::Record(const std::map<unsigned, uint64_t>& strangers) {
  uint64_t sum = 0;
  for (const auto& [pid, bytes] : strangers) sum += before_.contains(pid) ? bytes : 0;
  before_ = strangers;
  sums_.push_back(sum);
  if (sums_.size() > kUnmanagedSightings) sums_.pop_front();
}

int64_t UnmanagedMemory::mib() const {
  if (sums_.empty()) return 0;
  return static_cast<int64_t>(RoundUp(std::ranges::max(sums_), kUnmanagedStep) / kMiB);
}

Inventory::Inventory(const WatcherOptions& options)
    : options_(options), hardware_faults_(options.state_dir, options.system_root) {}

void Inventory::Apply(const Survey& survey) {
  survey_ = survey;
  skipped_.clear();
  pending_switches_.clear();
  for (auto& [uuid, known] : known_) known.trouble = "the driver no longer lists it";
  for (const SeenCard& seen : survey.cards) {
    if (IsHidden(seen)) {
      hidden_indices_.insert(seen.index);
      known_.erase(seen.uuid);
    } else if (!seen.silence.empty()) {
      NoteSilence(seen);
    } else if (const char* reason = WhyUnfit(seen, options_.settings)) {
      skipped_.push_back(SkipLine(seen, reason));
      known_.erase(seen.uuid);
    } else {
      Update(seen);
    }
  }
}

bool Inventory::IsHidden(const SeenCard& seen) const {
  return options_.settings.hidden_indices.contains(seen.index) ||
         options_.settings.hidden_uuids.contains(seen.uuid) ||
         (seen.uuid.empty() && hidden_indices_.contains(seen.index));
}

void Inventory::Update(const SeenCard& seen) {
  hidden_indices_.erase(seen.index);
  Known& known = known_[seen.uuid];
  known.card = CardFrom(seen, options_.settings);
  known.trouble = hardware_faults_.Fault(seen.uuid);
  if (seen.remap_failed) known.trouble = "it has run out of spare memory rows, and needs repair";
  if (options_.settings.health.off()) known.trouble.clear();
  const std::string mode_trouble = ApplyMode(seen, options_.settings, known.card);
  if (seen.switch_pending && !known.card.switch_mig_to) {
    pending_switches_.push_back(PendingLine(seen));
  }
  // After the switch it would pass for healthy.
  if (seen.remap_failed && !known.trouble.empty() && !seen.mig) known.card.switch_mig_to.reset();
  if (known.trouble.empty()) known.trouble = mode_trouble;
  if (seen.mig) {
    known.unmanaged = {};  // Nobody can take memory from another's instance.
  } else if (options_.is_tenant) {
    std::map<unsigned, uint64_t> strangers = seen.process_bytes;
    std::erase_if(strangers,
                  [&](const auto& process) { return options_.is_tenant(process.first); });
    known.unmanaged.Record(strangers);
  }
}

void Inventory::NoteSilence(const SeenCard& seen) {
  const std::string trouble = "it does not answer: " + seen.silence;
  for (auto& [uuid, known] : known_) {
    if (seen.uuid.empty() ? known.card.offer.index == seen.index : uuid == seen.uuid) {
      known.trouble = trouble;
      return;
    }
  }
  skipped_.push_back(SkipLine(seen, trouble));
}

void Inventory::ApplyXid(const std::string& uuid, uint64_t xid, Nanos now) {
  const auto found = known_.find(uuid);
  const XidKind kind = KindOf(xid, options_.settings.health);
  if (found == known_.end() || kind == XidKind::kIgnored) return;
  if (kind == XidKind::kPassing) {
    found->second.probation.Record(xid, now, options_.quiet_period);
  } else {
    hardware_faults_.Record(uuid, DescribeXid(xid));
    found->second.trouble = hardware_faults_.Fault(uuid);
  }
}

Snapshot Inventory::Describe(const std::string& waiting_for, Nanos now) const {
  Snapshot snapshot;
  snapshot.waiting_for = waiting_for;
  snapshot.platform = survey_.platform;
  snapshot.driver_version = survey_.driver_version;
  snapshot.control_nodes = survey_.control_nodes;
  snapshot.skipped = skipped_;
  snapshot.pending_switches = pending_switches_;
  for (const auto& [uuid, known] : known_) {
    Card& card = snapshot.cards.emplace_back(known.card);
    card.fault = known.trouble.empty() ? known.probation.Fault(now) : known.trouble;
    if (!snapshot.ready()) card.fault = "the agent is waiting for " + waiting_for;
    card.offer.healthy = card.fault.empty();
    card.unmanaged_mib = std::min(known.unmanaged.mib(), card.memory_mib);
  }
  std::ranges::sort(snapshot.cards, {},
                    [](const Card& card) { return std::tie(card.offer.index, card.offer.uuid); });
  OfferStaticDevices(options_.settings, snapshot);
  ScoreLinks(survey_.wiring, snapshot);
  return snapshot;
}

}  // namespace aliquot::agent::cards
