#include "agent/metrics.h"

namespace aliquot::agent {

using metrics::Labels;
using metrics::Page;

Metrics::Value& Metrics::AddCounter(std::string name, std::string help, Labels labels) {
  return Add(&Page::Counter, std::move(name), std::move(help), std::move(labels)).value;
}

Metrics::Value& Metrics::AddGauge(std::string name, std::string help, Labels labels) {
  return Add(&Page::Gauge, std::move(name), std::move(help), std::move(labels)).value;
}

metrics::Histogram& Metrics::AddHistogram(std::string name, std::string help,
                                          std::vector<double> bounds) {
  return Add(&Page::Histogram, std::move(name), std::move(help), {})
      .histogram.emplace(std::move(bounds));
}

Metrics::Series& Metrics::Add(Begin begin, std::string name, std::string help, Labels labels) {
  Series& series = series_.emplace_back();
  series.begin = begin;
  series.name = std::move(name);
  series.help = std::move(help);
  series.labels = std::move(labels);
  return series;
}

std::string Metrics::Render() const {
  Page page;
  std::string_view described;
  for (const Series& series : series_) {
    if (series.name != described) (page.*series.begin)(series.name, series.help);
    described = series.name;
    if (series.histogram) {
      series.histogram->AddTo(page);
    } else {
      page.Add(series.labels, static_cast<double>(series.value.load()));
    }
  }
  for (const auto& write : writers_) write(page);
  return page.Take();
}

}  // namespace aliquot::agent
