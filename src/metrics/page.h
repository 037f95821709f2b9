// One answer to a scrape, in Prometheus's text format.
//
// A page has tens of thousands of series, and most share their labels with many others. So labels
// are escaped once and then copied. prometheus-cpp builds and escapes them again for each series,
// which alone takes longer than a whole scrape may.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace aliquot::metrics {

inline constexpr const char* kContentType = "text/plain; version=0.0.4; charset=utf-8";

// Names are the program's own. Values may be any bytes: those that are not UTF-8 become U+FFFD.
class Labels {
 public:
  using Pair = std::pair<std::string_view, std::string_view>;

  Labels() = default;
  Labels(std::initializer_list<Pair> pairs) {
    for (const auto& [name, value] : pairs) Add(name, value);
  }

  Labels& Add(std::string_view name, std::string_view value);

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

class Page {
 public:
  explicit Page(size_t expected_bytes = 0) { text_.reserve(expected_bytes); }

  // Each starts a family, to which the series that follow belong. Start none twice.
  Page& Gauge(std::string_view name, std::string_view help) { return Begin(name, help, "gauge"); }
  Page& Counter(std::string_view name, std::string_view help) {
    return Begin(name, help, "counter");
  }
  Page& Histogram(std::string_view name, std::string_view help) {
    return Begin(name, help, "histogram");
  }

  // No two series of a family may have the same labels.
  Page& Add(double value) { return AddPart("", {}, {}, value); }
  Page& Add(const Labels& labels, double value) { return AddPart("", labels, {}, value); }
  Page& Add(const Labels& labels, const Labels& more, double value) {
    return AddPart("", labels, more, value);
  }

  // For a series whose name is the family's and a suffix, such as "_bucket".
  Page& AddPart(std::string_view suffix, const Labels& labels, const Labels& more, double value);

  std::string Take() { return std::move(text_); }

 private:
  Page& Begin(std::string_view name, std::string_view help, std::string_view type);

  std::string text_;
  std::string family_;
};

// The shortest text that reads back as `value`. Whole numbers have no exponent.
std::string FormatNumber(double value);

}  // namespace aliquot::metrics
