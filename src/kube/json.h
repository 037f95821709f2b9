#pragma once

#include <string_view>

#include "kube/value.h"

namespace aliquot::kube {

// Text that is not JSON, as opposed to JSON that passes a limit.
class NotJson : public BadInput {
 public:
  using BadInput::BadInput;
};

// The values that follow each other in `text`, other than null. Comments and a comma after the
// last entry are accepted. Throws BadInput.
std::vector<Value> ParseJson(std::string_view text);

// A list of the top object whose texts are wanted as they are, at far less cost than Values. Only
// what is no text, or is past kMaxValues, stays in the list.
struct LongList {
  std::string_view key;
  std::vector<std::string>& texts;  // Written over from the start, so their memory serves again.
  size_t count = 0;
};

// The one value in `text`, as the API server wrote it. Each metadata.managedFields is passed over:
// it is often the larger half of an object, and its owner can nest it past kMaxDepth.
Value ParseApiJson(std::string_view text, LongList* list = nullptr);

// On one line, in ASCII. Bytes that are not UTF-8 become U+FFFD. Numbers must be integers.
std::string ToJson(const Value& value);

}  // namespace aliquot::kube
