// The screen of `aliquot top` as plain data, for a terminal of any width.
#pragma once

#include "cli/control/census.h"

namespace aliquot::cli::control {

enum class Style { kPlain, kHeading, kLegend, kGood, kBeyond, kAlarm };

struct Span {
  std::string text;
  Style style = Style::kPlain;
};

using Line = std::vector<Span>;

// The first line names the columns. Narrow screens get shorter bars and then fewer columns; what
// still does not fit is for the caller to cut.
std::vector<Line> LayOutTop(const Usage& usage, size_t width);

}  // namespace aliquot::cli::control
