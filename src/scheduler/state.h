// What the scheduler's threads share.
#pragma once

#include <condition_variable>
#include <mutex>

#include "scheduler/core/books.h"
#include "scheduler/report/counters.h"
#include "scheduler/report/mirror.h"

namespace aliquot::scheduler {

inline Time Now() { return std::chrono::steady_clock::now(); }

struct State {
  explicit State(NodeRules rules) : books(std::move(rules)) {}

  // Never held across a call to the API server.
  std::mutex mutex;
  Books books;
  std::condition_variable hold_ended;

  // These need no lock.
  report::Mirror mirror;
  report::Counters counters;
};

}  // namespace aliquot::scheduler
