#include "agent/plugin/instances.h"

#include <fmt/core.h>

#include <limits>
#include <thread>

#include "agent/log.h"
#include "agent/plugin/assignment.h"
#include "agent/plugin/pod_processes.h"
#include "core/crash_point.h"

namespace aliquot::agent::plugin {
namespace {

using cards::GpuInstance;
using cards::MigControl;
using placement::Instance;
using placement::Slice;

// For the processes of a pod that was deleted by force. Every other pod of the node waits too.
constexpr Nanos kVacatePatience = 5 * kSecond;
constexpr auto kVacateInterval = std::chrono::milliseconds(200);

std::string NameOfInstance(const std::string& uuid, const Instance& place) {
  return fmt::format("the instance {} at {} of {}", place.profile, place.span.start, uuid);
}

// The UIDs of the pods whose records have it.
std::set<std::string> HoldersOf(const std::string& uuid, const Instance& place,
                                const std::vector<store::Record>& records) {
  std::set<std::string> uids;
  for (const store::Record& record : records) {
    for (const Slice& slice : record.slices) {
      if (slice.uuid == uuid && slice.instance == place) uids.insert(record.uid);
    }
  }
  return uids;
}

// Nothing for a pod whose annotation cannot be read.
std::vector<Slice> SlicesOf(const NodePod& pod, const placement::Vendor& vendor) {
  std::vector<Slice> slices;
  try {
    for (const placement::ContainerSlices& container : BookingOf(pod, vendor).containers) {
      slices.insert(slices.end(), container.slices.begin(), container.slices.end());
    }
  } catch (const kube::BadInput&) {
    return {};
  }
  return slices;
}

template <typename Test>
bool AnySlice(const std::vector<NodePod>& pods, const placement::Vendor& vendor, const Test& test) {
  return std::ranges::any_of(
      pods, [&](const NodePod& pod) { return std::ranges::any_of(SlicesOf(pod, vendor), test); });
}

// As one that NVIDIA's own plugin served. It may have any card or instance of the node.
bool AnyUnbookedPod(const std::vector<NodePod>& pods, const placement::Vendor& vendor) {
  return std::ranges::any_of(pods, [&](const NodePod& pod) {
    return !pod.asking.empty() && SlicesOf(pod, vendor).empty();
  });
}

// Whether a pod may have been given it without its place being booked: while the card was split by
// hand, or by a HAMi that did not say where its instances lie.
bool MayBeGivenOut(const std::string& uuid, const GpuInstance& instance,
                   const std::vector<NodePod>& pods, const placement::Vendor& vendor) {
  const auto asks_for_its_kind = [&](const placement::Container& container) {
    return std::ranges::any_of(instance.devices, [&](const cards::MigDevice& device) {
      return container.limits.contains(cards::MixedResourceOf(device.profile));
    });
  };
  for (const NodePod& pod : pods) {
    if (std::ranges::any_of(pod.containers, asks_for_its_kind)) return true;
  }
  if (AnyUnbookedPod(pods, vendor)) return true;
  return AnySlice(pods, vendor, [&](const Slice& slice) {
    return (slice.uuid == uuid && !slice.instance) ||
           std::ranges::count(instance.devices, slice.uuid, &cards::MigDevice::uuid) != 0;
  });
}

}  // namespace

void Instances::Provide(store::Record& record, const std::vector<NodePod>& pods) {
  std::unique_lock lock(mutex_, std::defer_lock);
  for (const Slice& slice : record.slices) {
    if (!slice.instance) continue;
    if (!lock) lock.lock();
    MakeRoom(slice.uuid, *slice.instance, record.uid, pods);
    record.devices.push_back(MigControl(node_.cards, slice.uuid).Create(*slice.instance));
    CrashPoint("instance-made");
  }
  if (lock) store_.Add(record);
}

// Another pod's instance is not handed on even if it is the right one: only destroying it shows
// that nobody uses it, and clears its memory.
void Instances::MakeRoom(const std::string& uuid, const Instance& place, const std::string& uid,
                         const std::vector<NodePod>& pods) {
  const MigControl card(node_.cards, uuid);
  const std::vector<store::Record> records = store_.Read().records;
  const Nanos deadline = Now() + kVacatePatience;
  for (const GpuInstance& found : card.Instances()) {
    if ((found.place.span.segments() & place.span.segments()) == 0) continue;
    const std::set<std::string> holders = HoldersOf(uuid, found.place, records);
    if (found.place == place && holders.contains(uid)) return;
    const std::string name = NameOfInstance(uuid, found.place);
    if (holders.empty() && MayBeGivenOut(uuid, found, pods, node_.options.settings.vendor)) {
      throw std::runtime_error(name + " is in the way, and may be another pod's");
    }
    while (!PodsWithProcesses(holders).empty() || !card.Destroy(found)) {
      if (Now() >= deadline) throw std::runtime_error(name + " is in the way, and still in use");
      std::this_thread::sleep_for(kVacateInterval);
    }
    Log("destroyed " + name);
  }
}

bool Instances::Release(const std::string& uid) {
  const auto has_instances = [&](const store::Record& record) {
    return record.uid == uid && !record.devices.empty();
  };
  if (std::ranges::none_of(store_.Read().records, has_instances)) return true;
  const std::lock_guard lock(mutex_);
  const auto snapshot = node_.cards.snapshot();
  if (!snapshot->ready()) return false;
  const std::vector<store::Record> records = store_.Read().records;
  bool done = true;
  for (const cards::Card& each : snapshot->cards) {
    const std::string& uuid = each.offer.uuid;
    const auto is_on_card = [&](const store::Record& record) {
      return record.uid == uid && std::ranges::count(record.slices, uuid, &Slice::uuid) != 0;
    };
    if (std::ranges::none_of(records, is_on_card)) continue;
    try {
      const MigControl card(node_.cards, uuid);
      for (const GpuInstance& found : card.Instances()) {
        if (HoldersOf(uuid, found.place, records) != std::set{uid}) continue;
        const std::string name = NameOfInstance(uuid, found.place);
        if (card.Destroy(found)) {
          Log("destroyed " + name);
        } else {
          LogOnce(name + " has outlived its pod, and is still in use");
          done = false;
        }
      }
    } catch (const std::runtime_error& error) {
      LogOnce(uuid + ": " + error.what());
      done = false;
    }
  }
  return done;
}

void Instances::Tidy(const std::stop_token& stop) {
  const auto snapshot = node_.cards.snapshot();
  const auto is_ours = [](const cards::Card& card) {
    return card.switch_mig_to.has_value() || card.offer.mode == placement::Mode::kMig;
  };
  if (!snapshot->ready() || std::ranges::none_of(snapshot->cards, is_ours)) return;

  // A pod that is served after this has its record by the time that the lock is free.
  const std::vector<NodePod> pods = node_.pods.List(stop);
  const std::lock_guard lock(mutex_);
  said_before_ = std::exchange(said_, {});
  cards::Withheld withheld;
  for (const cards::Card& card : snapshot->cards) {
    if (!is_ours(card) || stop.stop_requested()) continue;
    try {
      if (card.switch_mig_to) {
        SwitchMode(card, *card.switch_mig_to, pods);
      } else {
        // If the card cannot be read, any of its places may be taken.
        withheld[card.offer.uuid] = std::numeric_limits<placement::Segments>::max();
        withheld[card.offer.uuid] = ClearStrays(card.offer.uuid, pods);
        RestoreLost(card.offer.uuid, pods);
      }
    } catch (const std::runtime_error& error) {
      LogOnce(card.offer.uuid + ": " + error.what());
    }
  }
  node_.cards.Withhold(std::move(withheld));
}

void Instances::SwitchMode(const cards::Card& card, bool mig, const std::vector<NodePod>& pods) {
  const std::string& uuid = card.offer.uuid;
  const MigControl control(node_.cards, uuid);
  // A reboot switches some cards off. Pods that hold instances of those wait for this.
  const auto is_disturbed = [&](const Slice& slice) {
    return slice.uuid == uuid && !(mig && slice.instance);
  };
  const auto is_recorded = [&](const store::Record& record) {
    return std::ranges::any_of(record.slices, is_disturbed);
  };
  const char* obstacle = nullptr;
  if (AnySlice(pods, node_.options.settings.vendor, is_disturbed) ||
      AnyUnbookedPod(pods, node_.options.settings.vendor) ||
      std::ranges::any_of(store_.Read().records, is_recorded)) {
    obstacle = "pods";
  } else if (control.HasProcesses()) {
    obstacle = "processes";
  } else if (!mig && !control.Instances().empty()) {
    obstacle = "instances";
  }
  if (obstacle != nullptr) {
    LogOnce(fmt::format("{} keeps its mode while it has {}", uuid, obstacle));
    return;
  }
  control.SetMode(mig);
  LogOnce(fmt::format("switched MIG mode {} for {}", mig ? "on" : "off", uuid));
}

// Returns the segments of those that have to stay, of which the scheduler knows nothing.
placement::Segments Instances::ClearStrays(const std::string& uuid,
                                           const std::vector<NodePod>& pods) {
  const placement::Vendor& vendor = node_.options.settings.vendor;
  const MigControl card(node_.cards, uuid);
  const std::vector<store::Record> records = store_.Read().records;
  placement::Segments kept = 0;
  for (const GpuInstance& found : card.Instances()) {
    const auto is_it = [&](const Slice& slice) {
      return slice.uuid == uuid && slice.instance == found.place;
    };
    if (AnySlice(pods, vendor, is_it) || !HoldersOf(uuid, found.place, records).empty()) continue;
    const std::string name = NameOfInstance(uuid, found.place);
    if (!MayBeGivenOut(uuid, found, pods, vendor) && card.Destroy(found)) {
      Log("destroyed " + name + ", which no pod has");
    } else {
      LogOnce(name + " is not ours and may be in use, so its place is not offered");
      kept |= found.place.span.segments();
    }
  }
  return kept;
}

// The kubelet does not ask again after a reboot, and starts the container with the old UUID.
void Instances::RestoreLost(const std::string& uuid, const std::vector<NodePod>& pods) {
  const MigControl card(node_.cards, uuid);
  const std::vector<GpuInstance> existing = card.Instances();
  std::set<placement::Span> restored;
  for (const store::Record& record : store_.Read().records) {
    if (std::ranges::count(pods, record.uid, &NodePod::uid) == 0) continue;
    for (size_t index = 0; index < record.devices.size(); ++index) {
      const Slice& slice = record.slices[index];
      if (slice.uuid != uuid || !slice.instance) continue;
      const auto found = std::ranges::find(existing, *slice.instance, &GpuInstance::place);
      if (found != existing.end() && !found->devices.empty()) continue;
      if (!restored.insert(slice.instance->span).second) continue;
      const bool same = card.Create(*slice.instance).uuid == record.devices[index].uuid;
      Log(fmt::format("restored {} for {}/{}{}", NameOfInstance(uuid, *slice.instance),
                      record.name_space, record.pod,
                      same ? "" : ", but it has another UUID now; delete the pod"));
    }
  }
}

void Instances::LogOnce(const std::string& line) {
  if (said_.insert(line).second && !said_before_.contains(line)) Log(line);
}

}  // namespace aliquot::agent::plugin
