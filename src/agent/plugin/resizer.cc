#include "agent/plugin/resizer.h"

#include <fmt/core.h>

#include "agent/log.h"
#include "agent/plugin/pinned_memory.h"
#include "agent/plugin/room.h"
#include "core/crash_point.h"
#include "kube/annotations.h"
#include "kube/field.h"

namespace aliquot::agent::plugin {
namespace {

constexpr Nanos kIdlePeriod = 60 * kSecond;
constexpr Nanos kAskAgainPeriod = kSecond;

// Admissions wait for the list.
constexpr auto kListPatience = std::chrono::seconds(5);

// The container's slices at their new size. Throws Refusal unless the pod is charged for them.
std::vector<placement::Slice> ResizedSlices(const NodePod& pod, const NodePod::Asking& container,
                                            const store::Record& record,
                                            const placement::Vendor& vendor) {
  const kube::AmountsByCard charged =
      AmountsOf(BookingOf(pod, vendor).containers[container.position].slices);
  std::vector<placement::Slice> slices = record.slices;
  for (placement::Slice& slice : slices) {
    const auto target = pod.resize->target.find(slice.uuid);
    if (target == pod.resize->target.end() || pod.resize->target.size() != slices.size()) {
      throw Refusal("a container cannot change its cards");
    }
    slice.memory = target->second.memory_mib;
    slice.cores = target->second.compute;
    const auto booked = charged.find(slice.uuid);
    if (booked == charged.end() || slice.memory > booked->second.memory_mib ||
        slice.cores > booked->second.compute) {
      throw Refusal(
          fmt::format("{} does not book that much of {}", kube::kAllocatedKey, slice.uuid));
    }
  }
  return slices;
}

void CheckResizable(const store::Record& record, const cards::Snapshot& cards) {
  if (record.enforced()) return;
  throw Refusal(AreIsolated(record.slices, cards)
                    ? "a MIG instance cannot be resized"
                    : "its limits are not enforced, so it has no grant to change");
}

std::string DescribeTarget(const kube::AmountsByCard& target) {
  return placement::Join(target, ", ", [](const auto& entry) {
    const auto& [uuid, amounts] = entry;
    return fmt::format("{} MiB and {}% of {}", amounts.memory_mib, amounts.compute, uuid);
  });
}

}  // namespace

Resizer::Resizer(const Node& node, store::Store& store, Allocator& allocator,
                 cards::Publisher& publisher)
    : node_(node),
      store_(store),
      allocator_(allocator),
      publisher_(publisher),
      thread_([this](const std::stop_token& stop) { Loop(stop); }) {}

void Resizer::Loop(const std::stop_token& stop) {
  const std::stop_callback wake(stop, [this] { node_.pods.resizes().Ring(); });
  bool took_over = false;
  while (!stop.stop_requested()) {
    bool done = false;
    try {
      if (!took_over) answers_ = EarlierRefusals(stop);
      took_over = true;
      if (!IsUpToDate()) AnswerAll(stop);
      publisher_.SetResizeAnswers(answers_);
      done = IsUpToDate();
    } catch (const std::runtime_error& error) {
      if (!stop.stop_requested())
        Report(std::string("cannot look for pods to resize: ") + error.what());
    }
    if (done) reported_.clear();
    node_.pods.resizes().Sleep(done ? kIdlePeriod : kAskAgainPeriod);
  }
}

kube::ResizeAnswers Resizer::EarlierRefusals(const std::stop_token& stop) const {
  const kube::Value node = node_.client.Get(
      kube::api::Path(kube::api::kNodes) / node_.options.node_name, {.stop = stop});
  try {
    kube::ResizeAnswers answers = kube::DecodeResizeAnswers(
        kube::Field(node)["metadata"]["annotations"][kube::kResizeAnswersKey].Text());
    std::erase_if(answers, [](const auto& entry) { return entry.second.applied; });
    return answers;
  } catch (const kube::BadInput& error) {
    Log(std::string("replacing ") + error.what());
    return {};
  }
}

bool Resizer::IsUpToDate() const {
  return std::ranges::equal(
      node_.pods.Resizing(), answers_, [](const auto& asked, const auto& answer) {
        return asked.first == answer.first && asked.second == answer.second.id;
      });
}

// The watch may lag, and a resize that is over must not be applied: so this goes by a list.
void Resizer::AnswerAll(const std::stop_token& stop) {
  const auto held = allocator_.HoldAdmissions();
  const Options& options = node_.options;
  const kubelet::Paths paths(options.kubelet_dir, options.kubelet_socket);
  const Sighting sighting = {{},
                             node_.pods.List(stop, kListPatience),
                             ReadCheckpoint(paths, options.settings.vendor.count_resource)};
  kube::ResizeAnswers answers;
  for (const NodePod& pod : sighting.pods) {
    if (!pod.resize) continue;
    const auto known = answers_.find(pod.uid);
    if (known != answers_.end() && known->second.id == pod.resize->id) {
      answers.insert(*known);
    } else if (const std::optional<kube::ResizeAnswer> answer = Answer(pod, sighting)) {
      answers[pod.uid] = *answer;
    }
  }
  answers_ = std::move(answers);
}

std::optional<kube::ResizeAnswer> Resizer::Answer(const NodePod& pod, const Sighting& sighting) {
  const kube::ResizeStatus& resize = *pod.resize;
  const std::string name = pod.full_name() + "/" + resize.container;
  try {
    if (!Apply(pod, sighting)) return std::nullopt;
    CrashPoint("resize-applied");
    Log(name + " is resized to " + DescribeTarget(resize.target));
    return kube::ResizeAnswer{resize.id, true};
  } catch (const std::runtime_error& error) {
    const std::vector<store::Record> records = store_.Read().records;
    const store::Record* record = FindRecord(records, pod, resize.container);
    if (record != nullptr && AmountsOf(record->slices) == resize.target &&
        resize.target != resize.previous) {
      // An earlier agent got that far, so the container may already use the new amounts.
      Report("cannot finish resizing " + name + ": " + error.what());
      return std::nullopt;
    }
    Log("refused to resize " + name + ": " + error.what());
    return kube::ResizeAnswer{resize.id, false, error.what()};
  }
}

bool Resizer::Apply(const NodePod& pod, const Sighting& sighting) {
  const Options& options = node_.options;
  const std::string& name = pod.resize->container;
  const auto container = std::ranges::find(pod.asking, name, &NodePod::Asking::name);
  if (container == pod.asking.end())
    throw Refusal("it has no container " + placement::Quoted(name) + " with cards");
  const std::vector<store::Record> records = store_.Read().records;
  const store::Record* record = FindRecord(records, pod, name);
  if (record == nullptr) {
    if (!sighting.checkpoint.contains({pod.uid, name})) return false;  // It is yet to be admitted.
    throw Refusal("the agent has no record of it, as when another device plugin has started it");
  }
  const auto cards = node_.cards.snapshot();
  if (cards->starting) return false;
  CheckResizable(*record, *cards);
  const std::vector<placement::Slice> slices =
      ResizedSlices(pod, *container, *record, options.settings.vendor);
  try {
    const Room room = {sighting, records, *cards, options.settings.vendor,
                       ReadPinned(options.runtime_dir)};
    room.CheckResized(pod, *container, slices);
  } catch (const Refusal&) {
    // An agent that was killed may have lowered the grant already.
    if (!store_.Resize(pod.uid, name, record->slices)) return false;
    throw;
  }
  return store_.Resize(pod.uid, name, slices);
}

void Resizer::Report(const std::string& problem) {
  if (reported_.insert(problem).second) Log(problem);
}

}  // namespace aliquot::agent::plugin
