#include <cmath>

#include "kube/json.h"
#include "kubectl/printing.h"
#include "kubectl/status.h"
#include "program/bar.h"

namespace aliquot::kubectl {
namespace {

using kube::Value;
using placement::Load;
using std::to_string;
using Amount = std::optional<int64_t>;

Amount MiB(const Use& use) {
  constexpr int64_t kMiB = 1 << 20;
  return use.memory ? Amount((*use.memory + kMiB - 1) / kMiB) : std::nullopt;
}

Amount Percent(const Use& use) {
  return use.compute ? Amount(std::llround(*use.compute)) : std::nullopt;
}

std::string Figure(Amount amount) { return amount ? to_string(*amount) : "?"; }

// "used/booked".
std::string Pair(Amount used, int64_t booked) { return Figure(used) + "/" + to_string(booked); }

// '#' is used, and '+' is booked beyond that.
std::string Gauge(Amount used, int64_t booked, int64_t capacity) {
  constexpr int64_t kWidth = 10;
  const std::string bar = Bar(used.value_or(0), booked, capacity, kWidth);
  return "[" + bar + "] " + Pair(used, booked) + "/" + to_string(capacity);
}

std::vector<std::string> Remarks(const Status::Card& row) {
  if (!row.registered) return {"not registered"};
  std::vector<std::string> remarks;
  if (!row.card.healthy) remarks.emplace_back("unhealthy");
  if (row.card.cordoned) remarks.emplace_back("cordoned");
  if (row.card.mode == placement::Mode::kMig) remarks.emplace_back("MIG");
  Load at_once = row.booked;  // Swappable containers take turns.
  at_once.memory += row.largest_swappable_mib - row.swappable_mib;
  if (Max(at_once, row.card.capacity) != row.card.capacity) remarks.emplace_back("overbooked");
  if (row.swappable_mib > 0) remarks.push_back(to_string(row.swappable_mib) + " MiB swappable");
  if (row.pinned_mib > 0) remarks.push_back(to_string(row.pinned_mib) + " MiB pinned");
  if (row.unmanaged_mib > 0) remarks.push_back(to_string(row.unmanaged_mib) + " MiB unmanaged");
  return remarks;
}

std::vector<std::string> Remarks(const Status::Pod& pod, const Use& used, bool agent_is_silent) {
  std::vector<std::string> remarks;
  if (used.parked) remarks.emplace_back("parked");
  if (used.pinned) remarks.emplace_back("pinned");
  if (pod.swappable && remarks.empty()) remarks.emplace_back("swappable");
  if (pod.resizing) remarks.emplace_back("resizing");
  if (!used.complete() && !agent_is_silent && !used.parked) {
    remarks.emplace_back("not started, or not enforced");
  } else if (used.unenforced_processes > 0) {
    remarks.emplace_back("limit not in force");
  }
  return remarks;
}

std::vector<Row> NodeRows(const Status& status) {
  std::vector<Row> rows = {{"NODE", "CARD", "TYPE", "MEMORY MiB used/booked/all",
                            "COMPUTE % used/booked/all", "SLOTS", ""}};
  for (const Status::Node& node : status.nodes) {
    for (const Status::Card& row : node.cards) {
      const Load& all = row.card.capacity;
      rows.push_back({node.name, row.registered ? to_string(row.card.index) : "-",
                      row.registered ? row.card.type : row.card.uuid,
                      Gauge(MiB(row.used), row.booked.memory, all.memory),
                      Gauge(Percent(row.used), row.booked.cores, all.cores),
                      Pair(row.booked.slots, all.slots), Join(Remarks(row), ", ")});
    }
    if (!node.closed.empty()) rows.push_back({node.name, "takes no pods: " + node.closed});
  }
  return rows;
}

std::vector<Row> NamespaceRows(const Status& status) {
  std::vector<Row> rows = {
      {"NAMESPACE", "PODS", "WAITING", "MEMORY MiB used/booked", "COMPUTE % used/booked", ""}};
  for (const auto& [name, total] : status.namespaces) {
    const auto known = [&](Amount used) { return total.pods == 0 ? 0 : used; };
    rows.push_back(
        {name, to_string(total.pods), to_string(total.waiting),
         Pair(known(MiB(total.used)), total.booked.memory),
         Pair(known(Percent(total.used)), total.booked.cores),
         total.unknown > 0 ? "use of " + Counted(total.unknown, "pod") + " unknown" : ""});
  }
  return rows;
}

std::vector<Row> PodRows(const Status& status) {
  std::set<std::string> silent;
  for (const Status::Node& node : status.nodes) {
    if (!node.usage_problem.empty()) silent.insert(node.name);
  }
  std::vector<Row> rows = {
      {"NAMESPACE", "POD", "NODE", "CARD", "MEMORY MiB used/booked", "COMPUTE % used/booked", ""}};
  for (const Status::Pod& pod : status.pods) {
    if (pod.node.empty()) {
      const std::string kept =
          pod.reserved_on.empty() ? "" : ", with room kept on " + pod.reserved_on;
      rows.push_back({pod.id.name_space, pod.id.name, "waiting" + kept});
    }
    for (const auto& [uuid, index, booked, used] : pod.cards) {
      rows.push_back({pod.id.name_space, pod.id.name, pod.node, index ? to_string(*index) : uuid,
                      Pair(MiB(used), booked.memory), Pair(Percent(used), booked.cores),
                      Join(Remarks(pod, used, silent.contains(pod.node)), ", ")});
    }
  }
  return rows;
}

std::string Totals(const Status& status) {
  int64_t cards = 0;
  for (const Status::Node& node : status.nodes) {
    cards += std::ranges::count_if(node.cards, &Status::Card::registered);
  }
  const int64_t waiting = std::ranges::count(status.pods, "", &Status::Pod::node);
  return Counted(cards, "card") + " on " + Counted(std::ssize(status.nodes), "node") + ", " +
         Counted(std::ssize(status.pods) - waiting, "pod") + " booked, " + to_string(waiting) +
         (waiting > 0 ? " waiting (see aliquot why POD)" : " waiting");
}

Value Amounts(Amount memory, Amount compute) {
  return Value::Map({{"memoryMiB", NumberOrNull(memory)}, {"compute", NumberOrNull(compute)}});
}

Value ToValue(const Use& use) { return Amounts(MiB(use), Percent(use)); }

Value ToValue(const Load& load) {
  return Value::Map({{"memoryMiB", Value::Number(load.memory)},
                     {"compute", Value::Number(load.cores)},
                     {"slots", Value::Number(load.slots)}});
}

Value CardValue(const Status::Card& row) {
  return Value::Map({{"uuid", Value::String(row.card.uuid)},
                     {"index", row.registered ? Value::Number(row.card.index) : Value{}},
                     {"type", TextOrNull(row.card.type)},
                     {"healthy", Value::Boolean(row.registered && row.card.healthy)},
                     {"cordoned", Value::Boolean(row.card.cordoned)},
                     {"unmanagedMiB", Value::Number(row.unmanaged_mib)},
                     {"swappableMiB", Value::Number(row.swappable_mib)},
                     {"pinnedMiB", Value::Number(row.pinned_mib)},
                     {"capacity", ToValue(row.card.capacity)},
                     {"booked", ToValue(row.booked)},
                     {"used", ToValue(row.used)}});
}

Value NodeValue(const Status::Node& node) {
  return Value::Map({{"name", Value::String(node.name)},
                     {"closed", TextOrNull(node.closed)},
                     {"usageProblem", TextOrNull(node.usage_problem)},
                     {"cards", ListOf(node.cards, CardValue)}});
}

Value NamespaceValue(const std::pair<const std::string, Status::Namespace>& entry) {
  const auto& [name, total] = entry;
  return Value::Map({{"name", Value::String(name)},
                     {"pods", Value::Number(total.pods)},
                     {"waiting", Value::Number(total.waiting)},
                     {"podsOfUnknownUse", Value::Number(total.unknown)},
                     {"booked", ToValue(total.booked)},
                     {"used", total.pods == 0 ? Amounts(0, 0) : ToValue(total.used)}});
}

Value PodValue(const Status::Pod& pod) {
  const auto card = [](const Status::Holding& each) {
    return Value::Map({{"uuid", Value::String(each.uuid)},
                       {"booked", ToValue(each.booked)},
                       {"used", ToValue(each.used)},
                       {"parked", Value::Boolean(each.used.parked)},
                       {"pinned", Value::Boolean(each.used.pinned)},
                       {"unenforcedProcesses", Value::Number(each.used.unenforced_processes)}});
  };
  return Value::Map({{"namespace", Value::String(pod.id.name_space)},
                     {"name", Value::String(pod.id.name)},
                     {"node", TextOrNull(pod.node)},
                     {"reservedOn", TextOrNull(pod.reserved_on)},
                     {"swappable", Value::Boolean(pod.swappable)},
                     {"resizing", Value::Boolean(pod.resizing)},
                     {"cards", ListOf(pod.cards, card)}});
}

// One item to a line, for grep and diff, and so that only one is held as a tree.
template <typename Items, typename Convert>
std::string Lines(const Items& items, const Convert& convert) {
  std::string text;
  for (const auto& item : items)
    text += (text.empty() ? "\n" : ",\n") + kube::ToJson(convert(item));
  return "[" + text + "]";
}

}  // namespace

std::string ToText(const Status& status, const std::string& by) {
  const std::vector<Row> rows = by == "node"  ? NodeRows(status)
                                : by == "pod" ? PodRows(status)
                                              : NamespaceRows(status);
  std::map<std::string, std::vector<std::string>> nodes_by_problem;
  for (const Status::Node& node : status.nodes) {
    if (!node.usage_problem.empty()) nodes_by_problem[node.usage_problem].push_back(node.name);
  }
  std::vector<std::string> notes = status.notes;
  for (const auto& [problem, nodes] : nodes_by_problem) {
    notes.push_back("use is unknown on " + Some(nodes) + ": " + problem);
  }
  return (rows.size() > 1 ? Table(rows) + "\n" : "") + Line(Totals(status)) + NoteLines(notes);
}

std::string ToJson(const Status& status) {
  return R"({"version":1,"nodes":)" + Lines(status.nodes, NodeValue) + R"(,"namespaces":)" +
         Lines(status.namespaces, NamespaceValue) + R"(,"pods":)" + Lines(status.pods, PodValue) +
         R"(,"notes":)" + Lines(status.notes, Value::String) + "}\n";
}

}  // namespace aliquot::kubectl
