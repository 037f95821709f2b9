#include "scheduler/admission/patch.h"

#include "kube/json.h"

namespace aliquot::admission {
namespace {

using kube::Value;

std::string Segment(std::string_view key) {
  std::string segment = "/";
  for (const char c : key) {
    if (c == '~' || c == '/') {
      segment += c == '~' ? "~0" : "~1";
    } else {
      segment += c;
    }
  }
  return segment;
}

}  // namespace

void Patch::SetSpec(const Subject& subject, const std::string& key, const std::string& value) {
  if (subject.object["spec"][key].Text() != value) Add("/spec/" + key, Value::String(value));
}

void Patch::SetAnnotations(const Subject& subject, const placement::StringMap& annotations) {
  const std::string pointer = "/metadata/annotations";
  const kube::Field written = subject.object["metadata"]["annotations"];
  if (!annotations.empty() && !written.present()) Add(pointer, Value::Map({}));
  for (const auto& [key, text] : annotations) {
    if (written[key].Text() != text) Add(pointer + Segment(key), Value::String(text));
  }
}

void Patch::SetAmount(const Written& container, const std::string& resource,
                      const std::string& amount) {
  const auto wanted = placement::ParseQuantity(amount).value_or(placement::Quantity{});
  for (const std::string list : {"limits", "requests"}) {
    const kube::Field written = container.field["resources"][list][resource];
    if (written.present() ? written.Quantity().value == wanted.value : list == "requests") continue;
    Add(container.pointer + "/resources/" + list + Segment(resource), Value::String(amount));
  }
}

void Patch::AddLimits(const Written& container, const placement::StringMap& limits) {
  if (limits.empty()) return;
  const std::string pointer = container.pointer + "/resources/limits";
  if (!container.field["resources"]["limits"].present()) Add(pointer, Value::Map({}));
  for (const auto& [name, amount] : limits) Add(pointer + Segment(name), Value::String(amount));
}

void Patch::SetVariables(const Written& container, Variables variables) {
  if (variables.empty()) return;
  const std::string pointer = container.pointer + "/env";
  const kube::Field list = container.field["env"];
  const std::vector<kube::Field> items = list.Items();

  // From the end, so that positions hold. Of several with one name, the last counts.
  for (size_t i = items.size(); i-- > 0;) {
    const auto wanted = variables.find(items[i]["name"].Text());
    if (wanted == variables.end()) continue;
    if (!items[i]["valueFrom"].present() && wanted->second == items[i]["value"].Text()) {
      wanted->second.reset();
    } else {
      std::set<size_t>& removed = removed_[pointer];
      const auto [place, is_new] = removed.insert(i);
      if (!is_new) continue;
      const auto shift = std::distance(removed.begin(), place);
      Remove(pointer + "/" + std::to_string(i - static_cast<size_t>(shift)));
    }
  }
  for (const auto& [name, value] : variables) {
    if (!value) continue;
    if (!list.present() && added_lists_.insert(pointer).second) Add(pointer, Value::List({}));
    Add(pointer + "/-",
        Value::Map({{"name", Value::String(name)}, {"value", Value::String(*value)}}));
  }
}

std::string Patch::ToJson() const { return kube::ToJson(Value::List(operations_)); }

void Patch::Add(const std::string& pointer, Value value) {
  operations_.push_back(Value::Map({{"op", Value::String("add")},
                                    {"path", Value::String(pointer)},
                                    {"value", std::move(value)}}));
}

void Patch::Remove(const std::string& pointer) {
  operations_.push_back(
      Value::Map({{"op", Value::String("remove")}, {"path", Value::String(pointer)}}));
}

}  // namespace aliquot::admission
