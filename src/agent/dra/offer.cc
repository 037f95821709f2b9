#include "agent/dra/offer.h"

#include <fmt/format.h>

#include <filesystem>

#include "agent/dra/names.h"
#include "agent/kubelet/client.h"
#include "agent/plugin/rivals.h"

namespace aliquot::agent::dra {
namespace {

using kube::Value;

// Kubernetes' limits.
constexpr size_t kMaxDevices = 128;
constexpr size_t kMaxAttributeLength = 64;

// A range must have room for one step.
constexpr int64_t kLeastMemory = 2;

int64_t OfferedMiB(const cards::Card& card) {
  return card.offer.capacity.memory - card.unmanaged_mib;
}

using Assignments = std::map<std::string, plugin::NodePods::Assignment>;

// Also by another device plugin, which leaves no record. The kubelet's word is needed, since
// without our scheduler anybody may write the annotation.
Assignments ServedPods(const plugin::Node& node, const kubelet::Paths& paths) {
  Assignments pods = node.pods.Assignments();
  if (pods.empty()) return pods;
  std::set<std::string> served;
  try {
    for (const auto& [uid, container] :
         ReadCheckpoint(paths, node.options.settings.vendor.count_resource))
      served.insert(uid);
  } catch (const std::runtime_error&) {
    return pods;
  }
  std::erase_if(pods, [&](const auto& entry) { return !served.contains(entry.first); });
  return pods;
}

std::string ReasonAgainst(const cards::Card& card, const std::vector<store::Record>& records,
                          const Assignments& served) {
  if (!card.offer.healthy) return "is not healthy: " + card.fault;
  if (card.offer.mode == placement::Mode::kMig || !card.static_profile.empty()) {
    return "is in MIG mode, which only the device plugin serves";
  }
  const auto held_by = [](const std::string& pod) {
    return "is still held by " + pod + " through the device plugin";
  };
  for (const store::Record& record : records) {
    if (std::ranges::count(record.slices, card.offer.uuid, &placement::Slice::uuid) == 0) continue;
    return held_by(record.name_space + "/" + record.pod);
  }
  for (const auto& [uid, assignment] : served) {
    if (assignment.devices.find(card.offer.uuid) != std::string::npos)
      return held_by(assignment.pod);
  }
  return OfferedMiB(card) < kLeastMemory ? "has no memory left that others do not hold" : "";
}

// A semantic version has three numbers and no leading zeros. Empty if there is no such form.
std::string SemanticVersion(std::string_view version) {
  std::vector<int64_t> numbers;
  while (!version.empty()) {
    const auto number = placement::ParseInteger(TakeUntil(version, '.'));
    if (!number || *number < 0) return "";
    numbers.push_back(*number);
  }
  if (numbers.empty() || numbers.size() > 3) return "";
  numbers.resize(3);
  return fmt::format("{}", fmt::join(numbers, "."));
}

// As "pci0000:00", by which claims align a card with a network adapter. Empty if it is unknown.
std::string PcieRoot(const std::string& address) {
  std::error_code unknown;
  for (const auto& part :
       std::filesystem::read_symlink("/sys/bus/pci/devices/" + address, unknown)) {
    if (part.string().starts_with("pci")) return part;
  }
  return "";
}

Value AttributesOf(const cards::Card& card, const cards::Snapshot& cards) {
  std::vector<kube::Member> attributes;
  const auto add_text = [&](const char* name, const char* type, const std::string& text) {
    if (text.empty()) return;
    attributes.push_back(
        {name, Value::Map({{type, Value::String(text.substr(0, kMaxAttributeLength))}})});
  };
  const auto add_number = [&](const char* name, int64_t number) {
    attributes.push_back({name, Value::Map({{"int", Value::Number(number)}})});
  };
  add_text("uuid", "string", card.offer.uuid);
  add_text("productName", "string", card.offer.type);
  add_number("index", card.offer.index);
  if (card.numa_node) add_number("numaNode", *card.numa_node);
  add_text("driverVersion", "version", SemanticVersion(cards.driver_version));
  add_text("resource.kubernetes.io/pciBusID", "string", card.pci_address);
  if (!card.device_nodes.empty()) {  // A simulated card's address may be some real device's.
    add_text("resource.kubernetes.io/pcieRoot", "string", PcieRoot(card.pci_address));
  }
  return Value::Map(std::move(attributes));
}

struct Amounts {
  int64_t total;
  int64_t least;
  int64_t most;
  int64_t usual;
};

Value CapacityOf(const Amounts& amounts, const char* unit) {
  const auto quantity = [&](int64_t count) { return Value::String(std::to_string(count) + unit); };
  std::vector<kube::Member> range = {{"min", quantity(amounts.least)},
                                     {"max", quantity(amounts.most)}};
  if (amounts.total > amounts.least) range.push_back({"step", quantity(1)});
  return Value::Map({{"value", quantity(amounts.total)},
                     {"requestPolicy", Value::Map({{"default", quantity(amounts.usual)},
                                                   {"validRange", Value::Map(range)}})}});
}

// By what is left of the scarcer of memory and compute, and then of memory.
std::vector<cards::Card> RoomiestFirst(std::vector<cards::Card> cards,
                                       const std::vector<store::Claim>& claims) {
  int64_t largest = 0;
  for (const cards::Card& card : cards) largest = std::max(largest, OfferedMiB(card));
  std::ranges::sort(cards, std::greater(), [&](const cards::Card& card) {
    placement::Load held;
    for (const store::Claim& claim : claims) held += claim.LoadOn(DeviceName(card));
    const int64_t memory = OfferedMiB(card) - held.memory;
    const int64_t compute = largest * (card.offer.capacity.cores - held.cores) / 100;
    return std::tuple(std::min(memory, compute), memory, -card.offer.index);
  });
  return cards;
}

}  // namespace

Reasons CardsToWithhold(const cards::Snapshot& cards, const std::vector<store::Record>& records,
                        const plugin::Node& node) {
  const kubelet::Paths paths(node.options.kubelet_dir, node.options.kubelet_socket);
  const std::string rival = plugin::FindRival(paths.plugins, placement::Vendor().count_resource);
  const Assignments served = ServedPods(node, paths);
  Reasons reasons;
  size_t offered = 0;
  for (const cards::Card& card : cards.cards) {
    std::string reason = ReasonAgainst(card, records, served);
    if (!rival.empty()) reason = "is offered by another device plugin, at " + rival;
    if (reason.empty() && ++offered > kMaxDevices) reason = "does not fit in the ResourceSlice";
    if (!reason.empty()) reasons[card.offer.uuid] = reason;
  }
  return reasons;
}

Value DevicesOf(const cards::Snapshot& cards, const Reasons& withheld,
                const std::vector<store::Claim>& claims) {
  std::vector<Value> devices;
  for (const cards::Card& card : RoomiestFirst(cards.cards, claims)) {
    if (withheld.contains(card.offer.uuid)) continue;
    const int64_t memory = OfferedMiB(card);
    const int64_t cores = card.offer.capacity.cores;
    const Value capacity =
        Value::Map({{kMemory, CapacityOf({memory, 1, memory, memory}, "Mi")},
                    {kCores, CapacityOf({cores, 0, std::min<int64_t>(cores, 100), 0}, "")}});
    devices.push_back(Value::Map({{"name", Value::String(DeviceName(card))},
                                  {"allowMultipleAllocations", Value::Boolean(true)},
                                  {"attributes", AttributesOf(card, cards)},
                                  {"capacity", capacity}}));
  }
  return Value::List(devices);
}

}  // namespace aliquot::agent::dra
