#include "agent/cdi/spec.h"

#include "kube/json.h"

namespace aliquot::agent::cdi {
namespace {

using kube::Member;
using kube::Value;

// The oldest that has a node's hostPath, and names that start with a digit.
constexpr const char* kSpecVersion = "0.5.0";

Value Strings(const std::vector<std::string>& texts) {
  std::vector<Value> items;
  items.reserve(texts.size());
  for (const std::string& text : texts) items.push_back(Value::String(text));
  return Value::List(items);
}

void AddMounts(const Paths& paths, const char* access, std::vector<Value>& mounts) {
  for (const auto& [inside, outside] : paths) {
    mounts.push_back(Value::Map({{"hostPath", Value::String(outside)},
                                 {"containerPath", Value::String(inside)},
                                 {"options", Strings({access, "nosuid", "nodev", "bind"})}}));
  }
}

Value EncodeEdits(const Edits& edits) {
  std::vector<Value> nodes;
  for (const auto& [inside, outside] : edits.nodes) {
    nodes.push_back(Value::Map({{"path", Value::String(inside)},
                                {"hostPath", Value::String(outside)},
                                {"permissions", Value::String("rw")}}));
  }
  for (const auto& [path, numbers] : edits.made_nodes) {
    constexpr int kReadableByAll = 0444;
    nodes.push_back(Value::Map({{"path", Value::String(path)},
                                {"type", Value::String("c")},
                                {"major", Value::Number(numbers.major)},
                                {"minor", Value::Number(numbers.minor)},
                                {"fileMode", Value::Number(kReadableByAll)},
                                {"permissions", Value::String("rw")}}));
  }
  std::vector<Value> mounts;
  AddMounts(edits.mounts, "ro", mounts);
  AddMounts(edits.writable, "rw", mounts);
  std::vector<Value> hooks;
  hooks.reserve(edits.hooks.size());
  for (const Hook& hook : edits.hooks) {
    hooks.push_back(Value::Map({{"hookName", Value::String("createContainer")},
                                {"path", Value::String(hook.path)},
                                {"args", Strings(hook.arguments)}}));
  }
  std::vector<Member> lists = {{"env", Strings(edits.variables)},
                               {"deviceNodes", Value::List(nodes)},
                               {"mounts", Value::List(mounts)},
                               {"hooks", Value::List(hooks)}};
  std::erase_if(lists, [](const Member& list) { return list.value.members().empty(); });
  return Value::Map(std::move(lists));
}

}  // namespace

std::string EncodeSpec(const Spec& spec) {
  std::vector<Value> devices;
  devices.reserve(spec.devices.size());
  for (const auto& [name, edits] : spec.devices) {
    devices.push_back(
        Value::Map({{"name", Value::String(name)}, {"containerEdits", EncodeEdits(edits)}}));
  }
  return kube::ToJson(Value::Map({{"cdiVersion", Value::String(kSpecVersion)},
                                  {"kind", Value::String(spec.kind)},
                                  {"devices", Value::List(devices)},
                                  {"containerEdits", EncodeEdits(spec.common)}})) +
         "\n";
}

}  // namespace aliquot::agent::cdi
