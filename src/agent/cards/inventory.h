// Turns what the driver reported into what the node offers.
#pragma once

#include <deque>

#include "agent/cards/fault_files.h"
#include "agent/cards/health.h"
#include "agent/cards/survey.h"
#include "agent/cards/watcher.h"

namespace aliquot::agent::cards {

// The memory that processes of no tenant hold on one card, steady enough to be published.
class UnmanagedMemory {
 public:
  // A process counts from its second sighting, since a tenant's may not be known at its first.
  void Record(const std::map<unsigned, uint64_t>& strangers);

  // The most of the last few sightings, rounded up.
  int64_t mib() const;

 private:
  std::map<unsigned, uint64_t> before_;
  std::deque<uint64_t> sums_;
};

// A card that was once offered stays listed while it does not answer, because pods may hold it.
class Inventory {
 public:
  // `options` must outlive it.
  explicit Inventory(const WatcherOptions& options);

  void Apply(const Survey& survey);
  void ApplyXid(const std::string& uuid, uint64_t xid, Nanos now);

  Snapshot Describe(const std::string& waiting_for, Nanos now) const;

 private:
  struct Known {
    Card card;
    std::string trouble;  // As of the last survey.
    Probation probation;
    UnmanagedMemory unmanaged;
  };

  bool IsHidden(const SeenCard& seen) const;
  void Update(const SeenCard& seen);
  void NoteSilence(const SeenCard& seen);

  const WatcherOptions& options_;
  FaultFiles hardware_faults_;
  Survey survey_;
  std::map<std::string, Known> known_;
  std::set<int> hidden_indices_;  // A silent card has no UUID to be hidden by.
  std::vector<std::string> skipped_;
  std::vector<std::string> pending_switches_;
};

}  // namespace aliquot::agent::cards
