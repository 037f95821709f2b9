#include "kube/json_annotation.h"

#include "kube/json.h"

namespace aliquot::kube {
namespace {

Value ParseOneValue(std::string_view key, std::string_view text, bool only_object,
                    const char* hint) {
  try {
    std::vector<Value> values = ParseJson(text);
    if (only_object && (values.size() != 1 || values.front().kind != Value::Kind::kMap)) {
      throw BadInput(0, "must be one JSON object");
    }
    if (values.size() > 1) throw BadInput(0, "must be one JSON value");
    return values.empty() ? Value() : std::move(values.front());
  } catch (const BadInput& error) {
    throw BadInput(0, std::string(key) + ": " + error.what() + hint);
  }
}

}  // namespace

Value ParseAnnotation(std::string_view key, std::string_view text) {
  return ParseOneValue(key, text, /*only_object=*/false, "");
}

Value ParseObjectAnnotation(std::string_view key, std::string_view text, const char* hint) {
  return ParseOneValue(key, text, /*only_object=*/true, hint);
}

void RequireVersion(const Field& version, int known) {
  const std::string wanted = std::to_string(known);
  if (const std::string found = version.RequiredName(); found != wanted) {
    version.Fail("is " + placement::Quoted(found) + ", and this release reads " + wanted);
  }
}

}  // namespace aliquot::kube
