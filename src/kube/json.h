#pragma once

#include <string_view>

#include "kube/value.h"

namespace aliquot::kube {

// Text that is not JSON, as opposed to JSON that passes a limit.
class NotJson : public BadInput {
 public:
  using BadInput::BadInput;
};

// The values that follow each other in `text`, other than null. Throws BadInput.
std::vector<Value> ParseJson(std::string_view text);

// The one value in `text`, as the API server wrote it. Each metadata.managedFields is passed over:
// it is often the larger half of an object, and its owner can nest it past kMaxDepth.
Value ParseApiJson(std::string_view text);

// On one line, in ASCII. Bytes that are not UTF-8 become U+FFFD. Numbers must be integers.
std::string ToJson(const Value& value);

}  // namespace aliquot::kube
