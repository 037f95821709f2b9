#include <nlohmann/json.hpp>

#include "kube/json.h"

namespace aliquot::kube {
namespace {

using Json = nlohmann::ordered_json;
using Kind = Value::Kind;

Json Convert(const Value& value) {
  if (value.kind == Kind::kNull) return nullptr;
  if (value.kind == Kind::kBoolean) return value.text == "true";
  if (value.kind == Kind::kNumber) return std::stoll(value.text);
  if (value.kind == Kind::kString) return value.text;
  Json json = value.kind == Kind::kList ? Json::array() : Json::object();
  for (const Member& member : value.members()) {
    (value.kind == Kind::kList ? json.emplace_back() : json[member.key]) = Convert(member.value);
  }
  return json;
}

}  // namespace

std::string ToJson(const Value& value) {
  return Convert(value).dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace aliquot::kube
