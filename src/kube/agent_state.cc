#include "kube/agent_state.h"

#include "kube/field.h"
#include "kube/json.h"
#include "kube/json_annotation.h"

namespace aliquot::kube {
namespace {

using Phase = AgentState::Phase;

Phase DecodePhase(const Field& field) {
  const std::string text = field.RequiredName();
  for (const Phase phase : {Phase::kWaiting, Phase::kServing, Phase::kDraining}) {
    if (text == ToString(phase)) return phase;
  }
  field.Fail(placement::Quoted(text) + " must be serving, draining or waiting");
}

std::map<std::string, int64_t> DecodeByCard(const Field& field) {
  std::map<std::string, int64_t> amounts;
  for (const auto& [uuid, amount] : field.Entries()) {
    amounts[uuid] = amount.Integer(0, placement::kMaxAmount);
  }
  return amounts;
}

void AddByCard(const char* key, const std::map<std::string, int64_t>& amounts,
               std::vector<Member>& members) {
  if (amounts.empty()) return;
  std::vector<Member> cards;
  cards.reserve(amounts.size());
  for (const auto& [uuid, amount] : amounts) cards.push_back({uuid, Value::Number(amount)});
  members.push_back({key, Value::Map(std::move(cards))});
}

}  // namespace

const char* ToString(Phase phase) {
  if (phase == Phase::kServing) return "serving";
  return phase == Phase::kDraining ? "draining" : "waiting";
}

AgentState DecodeAgentState(std::string_view text) {
  const Value value = ParseObjectAnnotation(kAgentKey, text);
  const Field root(value, kAgentKey);
  RequireVersion(root["version"], kAgentStateVersion);
  AgentState state{DecodePhase(root["state"]), root["pod"].Name(), root["reason"].Text()};
  state.unmanaged_mib = DecodeByCard(root["unmanagedMiB"]);
  state.pinned_mib = DecodeByCard(root["pinnedMiB"]);
  return state;
}

std::string EncodeAgentState(const AgentState& state) {
  std::vector<Member> members = {{"version", Value::Number(kAgentStateVersion)},
                                 {"state", Value::String(ToString(state.phase))}};
  if (!state.pod.empty()) members.push_back({"pod", Value::String(state.pod)});
  if (!state.reason.empty()) members.push_back({"reason", Value::String(state.reason)});
  AddByCard("unmanagedMiB", state.unmanaged_mib, members);
  AddByCard("pinnedMiB", state.pinned_mib, members);
  return ToJson(Value::Map(std::move(members)));
}

void ApplyAgentState(const AgentState& state, placement::Inventory& inventory) {
  for (placement::Card& card : inventory.cards) {
    const auto amount = [&](const std::map<std::string, int64_t>& by_card) {
      const auto found = by_card.find(card.uuid);
      return found == by_card.end() ? 0 : found->second;
    };
    card.capacity.memory = std::max<int64_t>(card.capacity.memory - amount(state.unmanaged_mib), 0);
    card.pinned = amount(state.pinned_mib);
  }
}

}  // namespace aliquot::kube
