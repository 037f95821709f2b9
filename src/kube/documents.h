// Files as people save them.
#pragma once

#include "kube/value.h"

namespace aliquot::kube {

// `bytes` are UTF-8, UTF-16 or UTF-32, with any line ends and with or without byte-order marks.
// Returns them as UTF-8 with an LF after each line. Throws BadInput.
std::string DecodeText(std::string bytes);

// The documents in such bytes, as JSON or YAML. Throws BadInput.
std::vector<Value> ParseDocuments(std::string bytes);

// The same for a settings file, which has one document at most. Null if it has none.
Value ParseSettings(std::string bytes);

}  // namespace aliquot::kube
