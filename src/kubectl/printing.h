// The pieces that the reports are made of.
#pragma once

#include <optional>

#include "kube/value.h"
#include "placement/words.h"
#include "program/printable.h"

namespace aliquot::kubectl {

// Printable, with its end.
std::string Line(std::string_view text);

// Columns as wide as their widest cell. The first row is the heading.
using Row = std::vector<std::string>;
std::string Table(const std::vector<Row>& rows);

using placement::Join;

// "a, b, c and 7 more".
std::string Some(const std::vector<std::string>& names);

// "1 card", "2 cards".
std::string Counted(int64_t count, const std::string& noun);

// After a blank line, or nothing if there are none.
std::string NoteLines(const std::vector<std::string>& notes);

// For JSON.
kube::Value TextOrNull(const std::string& text);
kube::Value NumberOrNull(std::optional<int64_t> number);

template <typename Items, typename Convert>
kube::Value ListOf(const Items& items, const Convert& convert) {
  std::vector<kube::Value> values;
  values.reserve(items.size());
  for (const auto& item : items) values.push_back(convert(item));
  return kube::Value::List(values);
}

}  // namespace aliquot::kubectl
