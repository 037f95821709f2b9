// What the scheduler's threads share.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "scheduler/core/books.h"
#include "scheduler/core/handshakes.h"
#include "scheduler/report/counters.h"
#include "scheduler/report/mirror.h"

namespace aliquot::scheduler {

inline Time Now() { return std::chrono::steady_clock::now(); }

struct State {
  State(const NodeRules& rules, const vendors::Catalog& catalog) : books(rules) {
    shelves.push_back({nullptr, &books});
    for (const auto& protocol : catalog.protocols()) {
      shelves.push_back(
          {protocol.get(), &other_books.emplace_back(NodeRules{.selector = rules.selector})});
    }
  }

  // A pod has one kind of card, so each kind has books of its own.
  struct Shelf {
    const vendors::Protocol* other;  // Null for the cards that our agent serves.
    Books* books;
  };

  // By a request's rule, or a protocol.
  Books& BooksOf(const placement::Rule* rule) {
    return *std::ranges::find_if(shelves, [&](const Shelf& each) {
              return each.other == rule;
            })->books;
  }

  std::span<const Shelf> others() const { return std::span(shelves).subspan(1); }

  // Never held across a call to the API server.
  std::mutex mutex;
  Books books;
  std::list<Books> other_books;
  std::condition_variable hold_ended;

  // These need no lock.
  std::vector<Shelf> shelves;
  Handshakes handshakes;
  report::Mirror mirror;
  report::Counters counters;
};

}  // namespace aliquot::scheduler
