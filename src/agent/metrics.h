#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "metrics/histogram.h"

namespace aliquot::agent {

// The agent's figures. Components add all their series when they are constructed, before any thread
// runs, so that no client can make the set of labels grow.
class Metrics {
 public:
  using Value = std::atomic<uint64_t>;

  // Add the series of one name one after another. Each lives as long as this object.
  Value& AddCounter(std::string name, std::string help, metrics::Labels labels = {});
  Value& AddGauge(std::string name, std::string help, metrics::Labels labels = {});
  metrics::Histogram& AddHistogram(std::string name, std::string help, std::vector<double> bounds);

  // For series whose labels come and go. It is called at each Render.
  void AddWriter(std::function<void(metrics::Page&)> writer) {
    writers_.push_back(std::move(writer));
  }

  // In Prometheus's text format.
  std::string Render() const;

 private:
  using Begin = metrics::Page& (metrics::Page::*)(std::string_view name, std::string_view help);

  struct Series {
    Begin begin = nullptr;
    std::string name;
    std::string help;
    metrics::Labels labels;
    Value value = 0;
    std::optional<metrics::Histogram> histogram;
  };

  Series& Add(Begin begin, std::string name, std::string help, metrics::Labels labels);

  std::deque<Series> series_;
  std::vector<std::function<void(metrics::Page&)>> writers_;
};

}  // namespace aliquot::agent
