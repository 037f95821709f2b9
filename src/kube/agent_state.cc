#include "kube/agent_state.h"

#include "kube/field.h"
#include "kube/json.h"

namespace aliquot::kube {
namespace {

using Phase = AgentState::Phase;

Value ParseOne(std::string_view text) {
  try {
    std::vector<Value> values = ParseJson(text);
    if (values.size() != 1) throw BadInput(0, "must be one JSON object");
    return std::move(values.front());
  } catch (const BadInput& error) {
    throw BadInput(0, std::string(kAgentKey) + ": " + error.what());
  }
}

Phase DecodePhase(const Field& field) {
  const std::string text = field.RequiredName();
  for (const Phase phase : {Phase::kWaiting, Phase::kServing, Phase::kDraining}) {
    if (text == ToString(phase)) return phase;
  }
  field.Fail(placement::Quoted(text) + " must be serving, draining or waiting");
}

}  // namespace

const char* ToString(Phase phase) {
  if (phase == Phase::kServing) return "serving";
  return phase == Phase::kDraining ? "draining" : "waiting";
}

AgentState DecodeAgentState(std::string_view text) {
  const Value value = ParseOne(text);
  const Field root(value, kAgentKey);
  const std::string known = std::to_string(kAgentStateVersion);
  if (const std::string version = root["version"].RequiredName(); version != known) {
    root["version"].Fail("is " + placement::Quoted(version) + ", and this release reads " + known);
  }
  AgentState state{DecodePhase(root["state"]), root["pod"].Name(), root["reason"].Text()};
  for (const auto& [uuid, amount] : root["unmanagedMiB"].Entries()) {
    state.unmanaged_mib[uuid] = amount.Integer(0, placement::kMaxAmount);
  }
  return state;
}

std::string EncodeAgentState(const AgentState& state) {
  std::vector<Member> members = {{"version", Value::Number(kAgentStateVersion)},
                                 {"state", Value::String(ToString(state.phase))}};
  if (!state.pod.empty()) members.push_back({"pod", Value::String(state.pod)});
  if (!state.reason.empty()) members.push_back({"reason", Value::String(state.reason)});
  std::vector<Member> unmanaged;
  unmanaged.reserve(state.unmanaged_mib.size());
  for (const auto& [uuid, amount] : state.unmanaged_mib) {
    unmanaged.push_back({uuid, Value::Number(amount)});
  }
  if (!unmanaged.empty()) members.push_back({"unmanagedMiB", Value::Map(std::move(unmanaged))});
  return ToJson(Value::Map(std::move(members)));
}

}  // namespace aliquot::kube
