#include "scheduler/report/view.h"

#include <span>

#include "scheduler/report/tenants.h"

namespace aliquot::report {
namespace {

using kube::Value;
using placement::Load;

Value Count(size_t count) { return Value::Number(static_cast<int64_t>(count)); }

template <typename Range, typename Convert>
Value ListOf(const Range& range, Convert convert) {
  std::vector<Value> items;
  items.reserve(range.size());
  for (const auto& each : range) items.push_back(convert(each));
  return Value::List(items);
}

bool Holds(std::string_view text, const std::string& word) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; };
  return !std::ranges::search(text, word, {}, lower).empty();
}

bool Mentions(const Tenant& tenant, const std::string& word) {
  return Holds(tenant.pod->booking.name_space + "/" + tenant.pod->name, word);
}

bool Mentions(const NodeLoad& node, const std::string& word) {
  const auto on_card = [&](const CardLoad& load) {
    const placement::Card& card = *load.card;
    return Holds(card.type, word) || Holds(card.uuid, word) ||
           (!card.healthy && word == "unhealthy") || (card.cordoned && word == "cordoned") ||
           std::ranges::any_of(load.tenants, [&](const Tenant& t) { return Mentions(t, word); });
  };
  return Holds(node.node->name, word) || (!node.node->problem.empty() && word == "closed") ||
         std::ranges::any_of(node.cards, on_card);
}

bool Mentions(const WaitingPod& pod, const std::string& word) {
  return Holds(pod.name_space + "/" + pod.name, word) || Holds(pod.reason, word);
}

template <typename T>
bool Matches(const T& thing, const Window& window) {
  return std::ranges::all_of(window.words, [&](const auto& word) { return Mentions(thing, word); });
}

Value Amounts(const Load& load) {
  return Value::Map({{"memory_mib", Value::Number(load.memory)},
                     {"compute", Value::Number(load.cores)},
                     {"slots", Value::Number(load.slots)}});
}

Value Describe(const Tenant& tenant, const Window& window) {
  const BookedPod& pod = *tenant.pod;
  const size_t index = tenant.container;
  const auto mentioned = [&](const std::string& word) { return Mentions(tenant, word); };
  return Value::Map(
      {{"namespace", Value::String(pod.booking.name_space)},
       {"pod", Value::String(pod.name)},
       {"uid", Value::String(pod.booking.uid)},
       {"container",
        Value::String(index < pod.container_names.size() ? pod.container_names[index] : "")},
       {"init", Value::Boolean(pod.booking.containers[index].role == placement::Role::kInit)},
       {"swappable", Value::Boolean(pod.booking.swappable)},
       {"memory_mib", Value::Number(tenant.slice->memory)},
       {"compute", Value::Number(tenant.slice->cores)},
       {"matches", Value::Boolean(std::ranges::any_of(window.words, mentioned))}});
}

Value Describe(const CardLoad& load, const Window& window) {
  const placement::Card& card = *load.card;
  return Value::Map(
      {{"uuid", Value::String(card.uuid)},
       {"index", Value::Number(card.index)},
       {"type", Value::String(card.type)},
       {"healthy", Value::Boolean(card.healthy)},
       {"cordoned", Value::Boolean(card.cordoned)},
       {"capacity", Amounts(card.capacity)},
       {"booked", Amounts(load.booked)},
       {"swappable_mib", Value::Number(load.swappable)},
       {"tenants", ListOf(load.tenants, [&](const Tenant& t) { return Describe(t, window); })}});
}

Value Describe(const NodeLoad& node, const Window& window) {
  return Value::Map(
      {{"name", Value::String(node.node->name)},
       {"problem", Value::String(node.node->problem)},
       {"cards", ListOf(node.cards, [&](const CardLoad& c) { return Describe(c, window); })}});
}

Value Describe(const WaitingPod* pod) {
  std::vector<Value> asks;
  for (const placement::Ask& ask : pod->asks) {
    if (ask.cards == 0) continue;
    asks.push_back(Value::Map({{"cards", Value::Number(ask.cards)},
                               {"memory_mib", Value::Number(ask.memory)},
                               {"memory_percent", Value::Number(ask.memory_percent)},
                               {"compute", Value::Number(ask.cores)}}));
  }
  const auto waited = std::chrono::system_clock::now() - pod->since;
  return Value::Map(
      {{"namespace", Value::String(pod->name_space)},
       {"pod", Value::String(pod->name)},
       {"asks", Value::List(asks)},
       {"reason", Value::String(pod->reason)},
       {"seconds", Value::Number(std::max<int64_t>(waited / std::chrono::seconds(1), 0))}});
}

Value Totals(const Snapshot& snapshot, const std::vector<NodeLoad>& nodes) {
  size_t closed = 0;
  size_t cards = 0;
  size_t unhealthy = 0;
  Load capacity;
  Load booked;
  int64_t swappable = 0;
  for (const NodeLoad& node : nodes) {
    closed += node.node->problem.empty() ? 0 : 1;
    cards += node.cards.size();
    for (const CardLoad& load : node.cards) {
      unhealthy += load.card->healthy ? 0 : 1;
      capacity += load.card->capacity;
      booked += load.booked;
      swappable += load.swappable;
    }
  }
  return Value::Map({{"nodes", Count(nodes.size())},
                     {"closed_nodes", Count(closed)},
                     {"cards", Count(cards)},
                     {"unhealthy_cards", Count(unhealthy)},
                     {"pods", Count(snapshot.pods.size())},
                     {"waiting", Count(snapshot.waiting.size())},
                     {"capacity", Amounts(capacity)},
                     {"booked", Amounts(booked)},
                     {"swappable_mib", Value::Number(swappable)}});
}

// The longest wait comes first.
std::vector<const WaitingPod*> MatchingWaiters(const Snapshot& snapshot, const Window& window) {
  std::vector<const WaitingPod*> pods;
  for (const auto& pod : snapshot.waiting) {
    if (Matches(*pod, window)) pods.push_back(pod.get());
  }
  std::ranges::sort(pods, {}, [](const WaitingPod* pod) { return std::tie(pod->since, pod->uid); });
  return pods;
}

}  // namespace

Value View(const Snapshot& snapshot, const Window& window) {
  std::vector<NodeLoad> nodes = LoadsOf(snapshot);
  const Value totals = Totals(snapshot, nodes);
  std::erase_if(nodes, [&](const NodeLoad& node) { return !Matches(node, window); });
  const size_t pages = std::max<size_t>((nodes.size() + kNodesPerView - 1) / kNodesPerView, 1);
  const size_t page = std::clamp<size_t>(window.page, 1, pages);
  const size_t first = (page - 1) * kNodesPerView;
  const auto shown = std::span(nodes).subspan(first, std::min(kNodesPerView, nodes.size() - first));

  const std::vector<const WaitingPod*> waiting = MatchingWaiters(snapshot, window);
  const auto longest = std::span(waiting).first(std::min(kWaitingPerView, waiting.size()));
  return Value::Map(
      {{"version", Value::Number(kViewVersion)},
       {"totals", totals},
       {"page", Count(page)},
       {"pages", Count(pages)},
       {"matching_nodes", Count(nodes.size())},
       {"matching_waiting", Count(waiting.size())},
       {"nodes", ListOf(shown, [&](const NodeLoad& node) { return Describe(node, window); })},
       {"waiting", ListOf(longest, [](const WaitingPod* pod) { return Describe(pod); })}});
}

}  // namespace aliquot::report
