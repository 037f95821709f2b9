#include "kube/json.h"
#include "kubectl/printing.h"
#include "kubectl/why.h"

namespace aliquot::kubectl {
namespace {

using kube::Value;
using std::to_string;
using Kind = Change::Kind;

constexpr size_t kMostNodesShown = 20;

// In MiB for memory, and otherwise as the key counts.
int64_t Shortfall(const Change& change, const Explanation& why) {
  if (change.kind != Kind::kMemory || !why.request) return change.from - change.to;
  return why.request->containers[change.container].memory - change.to * why.vendor.memory_factor;
}

std::string ContainerOf(const Change& change, const Explanation& why) {
  return change.kind == Kind::kAnnotation ? "" : why.pod.containers[change.container].name;
}

// " in NAME", unless there is only one container.
std::string Where(const Change& change, const Explanation& why) {
  const std::string name = ContainerOf(change, why);
  return name.empty() || why.pod.containers.size() == 1 ? "" : " in " + name;
}

std::string ShortText(const Change& change, const Explanation& why) {
  const int64_t amount = Shortfall(change, why);
  if (change.kind == Kind::kAnnotation) return "a card that suits " + change.key;
  if (change.kind == Kind::kCards) return Counted(amount, "card") + Where(change, why);
  const char* unit = change.kind == Kind::kMemory    ? " MiB"
                     : change.kind == Kind::kCompute ? "% compute"
                                                     : "% memory";
  return to_string(amount) + unit + Where(change, why);
}

std::string ChangeText(const Change& change, const Explanation& why) {
  if (change.kind == Kind::kAnnotation) return "remove the annotation " + change.key;
  return change.key + ": " + to_string(change.to) + " instead of " + to_string(change.from) +
         Where(change, why);
}

template <typename Describe>
std::string Each(const Remedy& remedy, const Explanation& why, const Describe& describe) {
  std::vector<std::string> parts;
  parts.reserve(remedy.changes.size());
  for (const Change& change : remedy.changes) parts.push_back(describe(change, why));
  if (parts.size() < 3) return Join(parts, " and ");
  return Join({parts.begin(), parts.end() - 1}, ", ") + " and " + parts.back();
}

bool IsSwappable(const Explanation& why) {
  return why.booking ? why.booking->swappable : why.request && why.request->swappable;
}

std::string AmountLines(const Explanation& why) {
  std::string text;
  for (size_t i = 0; i < why.pod.containers.size(); ++i) {
    const std::string start = "  " + why.pod.containers[i].name;
    if (why.booking) {
      for (const placement::Slice& slice : why.booking->containers[i].slices) {
        text += Line(start + " holds " + to_string(slice.memory) + " MiB and " +
                     to_string(slice.cores) + "% compute of " + slice.uuid);
      }
    } else if (why.request && why.request->containers[i].cards > 0) {
      const placement::Ask& ask = why.request->containers[i];
      text += Line(start + " asks for " + Counted(ask.cards, "card") + " with " +
                   (ask.memory > 0 ? to_string(ask.memory) + " MiB"
                                   : to_string(ask.memory_percent) + "% memory") +
                   " and " + to_string(ask.cores) + "% compute" + (ask.cards > 1 ? " each" : ""));
    }
  }
  if (IsSwappable(why))
    text += Line("  it is swappable, so it may be parked in host memory while it is idle");
  return why.resize ? text + Line("  " + why.resize->summary) : text;
}

std::optional<int64_t> Limited(int64_t amount) {
  return amount == placement::Allowance::kUnlimited ? std::nullopt : std::optional(amount);
}

std::string QuotaLines(const Explanation& why) {
  std::string text;
  for (const auto& [name, left] : why.quotas) {
    std::vector<std::string> parts;
    if (Limited(left.memory)) parts.push_back(to_string(left.memory) + " MiB");
    if (Limited(left.cores)) parts.push_back(to_string(left.cores) + "% compute");
    text += Line("  the quota " + name + " leaves " + Join(parts, " and "));
  }
  return text;
}

std::string NodeLines(const Explanation& why) {
  std::vector<Row> rows = {{"NODE", "SHORT BY", "REASON"}};
  std::map<std::string, std::vector<std::string>> rest;
  for (const Explanation::Node& node : why.nodes) {
    std::string reason = node.reason.empty() ? "fits" : node.reason;
    if (!node.open && node.cards_fit) reason += " (its cards have room)";
    if (rows.size() > kMostNodesShown) {
      rest[reason].push_back(node.name);
    } else {
      rows.push_back({node.name, node.remedy ? Each(*node.remedy, why, ShortText) : "-", reason});
    }
  }
  std::string text = rows.size() > 1 ? "\n" + Table(rows) : "";
  for (const auto& [reason, names] : rest) text += Line("Also " + Some(names) + ": " + reason);
  return text;
}

std::string OptionLines(const Explanation& why) {
  if (why.state != "waiting" || why.nodes.empty()) return "";
  if (why.options.empty()) return "\nNo smaller request would fit now.\n";
  std::string text = "\nIt would fit now with\n";
  for (const Explanation::Option& option : why.options) {
    text += Line((&option == why.options.data() ? "     " : "  or ") +
                 Each(option.remedy, why, ChangeText) + ", on " + option.node);
  }
  return text;
}

Value ChangesValue(const Remedy& remedy, const Explanation& why) {
  return ListOf(remedy.changes, [&](const Change& change) {
    if (change.kind == Kind::kAnnotation) {
      return Value::Map({{"removeAnnotation", Value::String(change.key)}});
    }
    return Value::Map({{"container", Value::String(ContainerOf(change, why))},
                       {"resource", Value::String(change.key)},
                       {"from", Value::Number(change.from)},
                       {"to", Value::Number(change.to)}});
  });
}

Value HeldValue(const Explanation& why) {
  std::vector<Value> cards;
  for (size_t i = 0; why.booking && i < why.booking->containers.size(); ++i) {
    for (const placement::Slice& slice : why.booking->containers[i].slices) {
      cards.push_back(Value::Map({{"container", Value::String(why.pod.containers[i].name)},
                                  {"uuid", Value::String(slice.uuid)},
                                  {"memoryMiB", Value::Number(slice.memory)},
                                  {"compute", Value::Number(slice.cores)}}));
    }
  }
  return Value::List(cards);
}

}  // namespace

std::string ToText(const Explanation& why) {
  std::string text = Line(why.pod.name_space + "/" + why.pod.name + " " + why.summary) +
                     AmountLines(why) + QuotaLines(why) + NodeLines(why) + OptionLines(why);
  if (!why.scheduler_message.empty()) {
    text += "\n" + Line("kube-scheduler last said: " + why.scheduler_message);
  }
  return text + NoteLines(why.notes);
}

std::string ToJson(const Explanation& why) {
  const auto node = [&](const Explanation::Node& each) {
    return Value::Map({{"name", Value::String(each.name)},
                       {"fits", Value::Boolean(each.open && each.cards_fit)},
                       {"cardsFit", Value::Boolean(each.cards_fit)},
                       {"reason", TextOrNull(each.reason)},
                       {"changes", each.remedy ? ChangesValue(*each.remedy, why) : Value{}}});
  };
  const auto option = [&](const Explanation::Option& each) {
    return Value::Map(
        {{"node", Value::String(each.node)}, {"changes", ChangesValue(each.remedy, why)}});
  };
  const auto quota = [](const Explanation::QuotaLeft& each) {
    return Value::Map({{"name", Value::String(each.name)},
                       {"memoryMiBLeft", NumberOrNull(Limited(each.left.memory))},
                       {"computeLeft", NumberOrNull(Limited(each.left.cores))}});
  };
  return kube::ToJson(Value::Map(
             {{"version", Value::Number(1)},
              {"namespace", Value::String(why.pod.name_space)},
              {"name", Value::String(why.pod.name)},
              {"state", Value::String(why.state)},
              {"summary", Value::String(why.summary)},
              {"node", TextOrNull(why.pod.constraints.node_name)},
              {"reservedOn", TextOrNull(why.reserved_on)},
              {"cards", HeldValue(why)},
              {"swappable", Value::Boolean(IsSwappable(why))},
              {"resize", why.resize ? Value::Map({{"state", Value::String(why.resize->state)},
                                                  {"summary", Value::String(why.resize->summary)}})
                                    : Value{}},
              {"nodes", ListOf(why.nodes, node)},
              {"options", ListOf(why.options, option)},
              {"quotas", ListOf(why.quotas, quota)},
              {"schedulerMessage", TextOrNull(why.scheduler_message)},
              {"notes", ListOf(why.notes, Value::String)}})) +
         "\n";
}

}  // namespace aliquot::kubectl
