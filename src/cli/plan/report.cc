#include "cli/plan/report.h"

#include <fmt/core.h>

#include "kube/json.h"
#include "program/bar.h"
#include "program/printable.h"

namespace aliquot::cli::plan {
namespace {

using kube::Value;
using placement::Load;

struct Holder {
  const PlannedPod* pod;
  Load load;
  bool swappable;
};

// By node, then by card.
using Holders = std::map<std::string, std::map<std::string, std::vector<Holder>>>;

// '#' is what pods held already and '+' what the plan adds.
std::string PlanBar(int64_t kept, int64_t booked, int64_t capacity) {
  constexpr int64_t kWidth = 20;
  return Bar(kept, booked, capacity, kWidth);
}

std::string HolderLines(const std::vector<Holder>& holders) {
  std::string text;
  for (const auto& [pod, load, swappable] : holders) {
    text += fmt::format("    {} {:>7} MiB {:>4}%  {}{}\n", pod->kept ? '#' : '+', load.memory,
                        load.cores, Printable(pod->Id()), swappable ? "  swappable" : "");
  }
  return text;
}

std::string CardLines(const placement::Card& card, const placement::MemoryBook& memory,
                      const std::vector<Holder>& holders) {
  Load kept;
  Load booked;
  for (const Holder& holder : holders) {
    booked += holder.load;
    if (holder.pod->kept) kept += holder.load;
  }
  const Load& capacity = card.capacity;
  std::string notes;
  if (!card.healthy) notes += "  unhealthy";
  if (card.cordoned) notes += "  cordoned";
  if (card.mode == placement::Mode::kMig) notes += "  MIG";
  if (memory.swappable > 0) notes += fmt::format("  {} MiB swappable", memory.swappable);
  const Load at_once{booked.slots, memory.fixed + memory.largest, booked.cores};
  if (Max(at_once, capacity) != capacity) notes += "  overbooked";
  return fmt::format("  {}  {}{}\n    memory [{}] {}/{} MiB  compute [{}] {}/{}%  slots {}/{}\n{}",
                     Printable(card.uuid), Printable(card.type), notes,
                     PlanBar(kept.memory, booked.memory, capacity.memory), booked.memory,
                     capacity.memory, PlanBar(kept.cores, booked.cores, capacity.cores),
                     booked.cores, capacity.cores, booked.slots, capacity.slots,
                     HolderLines(holders));
}

std::string NodeLines(const std::string& name, const kube::Node* node, const Plan& plan,
                      Holders::mapped_type& holders) {
  std::string text;
  for (const auto& [word, cluster] : plan.clusters) {
    const placement::NodeState* state = cluster.FindNode(name);
    if (state == nullptr) continue;
    for (size_t position = 0; position < state->cards().size(); ++position) {
      const placement::Card& card = state->cards()[position];
      text += CardLines(card, state->Memory(position), holders[card.uuid]);
      holders.erase(card.uuid);
    }
  }
  for (const auto& [uuid, left] : holders) {
    text += fmt::format("  {}  not registered\n{}", Printable(uuid), HolderLines(left));
  }
  if (text.empty()) return text;
  const char* note = node != nullptr && node->traits.unschedulable ? "  unschedulable" : "";
  return fmt::format("{}{}\n{}\n", Printable(name), node == nullptr ? "  not in the files" : note,
                     text);
}

Value Containers(const PlannedPod& planned,
                 const std::vector<const placement::Booking*>& bookings) {
  std::vector<Value> containers;
  for (const placement::Container& container : planned.pod->containers) {
    std::vector<Value> cards;
    for (const placement::Booking* booking : bookings) {
      for (const placement::Slice& slice : booking->containers[containers.size()].slices) {
        std::vector<kube::Member> card = {{"uuid", Value::String(slice.uuid)},
                                          {"memoryMiB", Value::Number(slice.memory)},
                                          {"compute", Value::Number(slice.cores)}};
        if (booking->swappable) card.push_back({"swappable", Value::Boolean(true)});
        if (slice.instance) {
          card.push_back({"migProfile", Value::String(slice.instance->profile)});
          card.push_back({"migStart", Value::Number(slice.instance->span.start)});
        }
        cards.push_back(Value::Map(std::move(card)));
      }
    }
    containers.push_back(
        Value::Map({{"name", Value::String(container.name)}, {"cards", Value::List(cards)}}));
  }
  return Value::List(containers);
}

}  // namespace

std::string ToText(const Plan& plan, const Manifests& manifests) {
  Holders holders;
  for (const auto& [name, node] : manifests.nodes()) holders.try_emplace(name);
  std::string unplaced;
  size_t placed = 0;
  size_t kept = 0;
  size_t idle = 0;
  for (const PlannedPod& pod : plan.pods) {
    if (const auto bookings = plan.BookingsOf(pod); !bookings.empty()) {
      ++(pod.kept ? kept : placed);
      for (const placement::Booking* booking : bookings) {
        for (const auto& [uuid, load] : ChargesOf(*booking)) {
          holders[pod.node][uuid].push_back({&pod, load, booking->swappable});
        }
      }
    } else if (pod.wants_cards) {
      unplaced += fmt::format("  {}: {}\n", Printable(pod.Id()), Printable(pod.reason));
    } else {
      ++idle;
    }
  }
  std::string text;
  for (auto& [name, cards] : holders) {
    const auto node = manifests.nodes().find(name);
    text += NodeLines(name, node == manifests.nodes().end() ? nullptr : &node->second, plan, cards);
  }
  if (!unplaced.empty()) text += fmt::format("Not placed\n{}\n", unplaced);
  return text +
         fmt::format(
             "Pods: {} placed (+), {} already booked (#), {} not placed, {} needing no GPU\n",
             placed, kept, plan.pods.size() - placed - kept - idle, idle);
}

// One pod to a line, so that two plans can be compared with diff.
std::string ToJson(const Plan& plan) {
  std::string text = R"({"pods":[)";
  for (const PlannedPod& pod : plan.pods) {
    text += &pod == plan.pods.data() ? "\n" : ",\n";
    text += kube::ToJson(Value::Map({{"namespace", Value::String(pod.pod->name_space)},
                                     {"name", Value::String(pod.name)},
                                     {"node", pod.node.empty() ? Value() : Value::String(pod.node)},
                                     {"reason", Value::String(pod.reason)},
                                     {"containers", Containers(pod, plan.BookingsOf(pod))}}));
  }
  return text + "\n]}\n";
}

}  // namespace aliquot::cli::plan
