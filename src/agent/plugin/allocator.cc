#include "agent/plugin/allocator.h"

#include <fmt/core.h>

#include <thread>

#include "agent/log.h"
#include "agent/plugin/additions.h"
#include "agent/plugin/assignment.h"
#include "agent/plugin/hami_handshake.h"
#include "agent/plugin/pinned_memory.h"
#include "agent/plugin/replicas.h"
#include "agent/plugin/room.h"

namespace aliquot::agent::plugin {
namespace {

// Giving up fails a pod for good, and waiting holds up every other pod of the node.
constexpr Nanos kAllocatePatience = 10 * kSecond;
constexpr Nanos kPreferPatience = 2 * kSecond;
constexpr Nanos kTimeForRejectionToShow = 2 * kSecond;
constexpr auto kLookInterval = std::chrono::milliseconds(100);

Metrics::Value& AddResult(Metrics& metrics, const char* result) {
  return metrics.AddCounter("aliquot_plugin_allocations_total",
                            "Containers that the kubelet asked about, by how that ended.",
                            {{"result", result}});
}

std::string Describe(const store::Record& record) {
  if (!record.devices.empty()) {
    return placement::Join(record.devices, ", ", [](const cards::MigDevice& device) {
      return fmt::format("{} ({})", device.uuid, device.profile);
    });
  }
  std::string text = placement::Join(record.slices, ", ", [](const placement::Slice& slice) {
    return fmt::format("{} MiB and {}% of {}", slice.memory, slice.cores, slice.uuid);
  });
  if (record.swappable) text += ", swappable";
  return record.enforced() ? text : text + ", not enforced";
}

[[noreturn]] void Fail(Metrics::Value& count, const std::string& message) {
  ++count;
  Log(message);
  throw std::runtime_error("aliquot-agent: " + message);
}

}  // namespace

AllocationCounts::AllocationCounts(Metrics& metrics)
    : served(AddResult(metrics, "served")),
      refused(AddResult(metrics, "refused")),
      unidentified(AddResult(metrics, "unidentified")),
      failed(AddResult(metrics, "failed")) {}

Allocator::Allocator(const Node& node, store::Store& store, const store::Library& library,
                     Instances& instances, AllocationCounts counts, std::stop_token stop)
    : node_(node),
      paths_(node.options.kubelet_dir, node.options.kubelet_socket),
      store_(store),
      library_(library),
      instances_(instances),
      counts_(counts),
      stop_(std::move(stop)) {}

kubelet::DeviceIds Allocator::Prefer(const kubelet::Choice& choice) {
  try {
    Sighting sighting;
    const Candidate candidate = Identify(sighting, kPreferPatience);
    return PreferReplicas(choice, AssignedSlices(candidate, {}, node_.options.settings.vendor));
  } catch (const std::runtime_error&) {
    return choice.must_include;  // Allocate comes next, and says what is wrong.
  }
}

kubelet::Additions Allocator::Allocate(const kubelet::DeviceIds& ids) {
  const std::lock_guard lock(one_at_a_time_);
  Sighting sighting;
  Candidate candidate;
  try {
    candidate = Identify(sighting, kAllocatePatience);
  } catch (const std::runtime_error& error) {
    Fail(counts_.unidentified,
         std::string("cannot tell which container is being admitted: ") + error.what());
  }
  const auto finish = [&](bool succeeded) {
    if (node_.options.beside_hami) FinishHamiHandshake(node_.client, *candidate.pod, succeeded);
  };
  try {
    kubelet::Additions additions = Serve(candidate, sighting, ids.size());
    if (candidate.container == &candidate.pod->asking.back()) finish(true);
    ++counts_.served;
    return additions;
  } catch (const Refusal& refusal) {
    finish(false);
    Fail(counts_.refused, "refused " + candidate.full_name() + ": " + refusal.what());
  } catch (const std::runtime_error& error) {
    finish(false);
    Fail(counts_.failed, "cannot prepare " + candidate.full_name() + ": " + error.what());
  }
}

std::vector<std::string> Allocator::Awaited(kube::api::Duration timeout) const {
  const std::vector<NodePod> pods = node_.pods.List(stop_, timeout);
  const auto checkpoint = ReadCheckpoint(paths_, node_.options.settings.vendor.count_resource);
  std::vector<std::string> names;
  for (const NodePod& pod : pods) {
    const NodePod::Asking* next = pod.NextToServe(checkpoint);
    if (!pod.terminating && next != nullptr && !next->started) names.push_back(pod.full_name());
  }
  return names;
}

Candidate Allocator::Identify(Sighting& sighting, Nanos patience) const {
  const std::string& resource = node_.options.settings.vendor.count_resource;
  const Nanos start = Now();
  for (const Nanos deadline = start + patience;; std::this_thread::sleep_for(kLookInterval)) {
    const bool last = Now() >= deadline || stop_.stop_requested();
    try {
      sighting.listed = ListPods(paths_, resource);
      sighting.pods = node_.pods.List(stop_);
      sighting.checkpoint = ReadCheckpoint(paths_, resource);
    } catch (const std::runtime_error&) {
      if (last || Now() >= deadline) throw;
      continue;
    }
    std::vector<Candidate> candidates = FindCandidates(sighting);
    if (Now() - start >= kTimeForRejectionToShow) PassOverStarted(candidates);
    if (candidates.size() == 1) return candidates.front();
    if (candidates.empty()) throw std::runtime_error("its pod has ended or was deleted");
    if (last) {
      throw std::runtime_error("it could be " + candidates[0].full_name() + " or " +
                               candidates[1].full_name());
    }
  }
}

kubelet::Additions Allocator::Serve(const Candidate& candidate, const Sighting& sighting,
                                    size_t count) {
  const Options& options = node_.options;
  const auto cards = node_.cards.snapshot();
  const std::vector<store::Record> records = store_.Read().records;
  const std::vector<placement::Slice> slices =
      AssignedSlices(candidate, records, options.settings.vendor);
  store::Record record =
      MakeRecord(candidate, slices, options, AreIsolated(slices, *cards) ? "" : library_.file());
  if (record.slices.size() != count) {
    throw Refusal(fmt::format("it asks for {} of {}, but is assigned {}", count,
                              options.settings.vendor.count_resource, record.slices.size()));
  }
  const Room room = {sighting, records, *cards, options.settings.vendor,
                     ReadPinned(options.runtime_dir)};
  room.CheckNew(*candidate.pod, record.swappable);
  instances_.Provide(record, sighting.pods);

  kubelet::Additions additions;
  AddCards(record, *cards, options, additions);
  if (node_.cdi != nullptr) {
    const auto names = node_.cdi->NamesFor(CardNames(record, *cards, options),
                                           CdiOfferOf(*cards, store_.Read().records));
    AddCdiDevices(record, names, options, additions);
  }
  if (record.enforced()) {
    library_.Restore();
    AddLimits(record, library_, options, additions);
  }
  if (node_.simulation != nullptr) {
    std::vector<std::string> uuids(count);
    for (size_t index = 0; index < count; ++index) uuids[index] = record.uuid_inside(index);
    AddSimulator(node_.simulation->ForContainer(uuids), additions);
  }
  store_.Add(record);
  Log(candidate.full_name() + " gets " + Describe(record));
  return additions;
}

}  // namespace aliquot::agent::plugin
