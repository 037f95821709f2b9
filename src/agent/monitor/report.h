// All that the monitor says of a node at one moment, as plain data.
#pragma once

#include "agent/cards/usage.h"
#include "census/usage.h"

namespace aliquot::agent::monitor {

// What only NVML knows of a slice.
struct Sighting {
  size_t unenforced_processes = 0;
  uint64_t untracked_bytes = 0;  // Of its processes that keep no readable record.
  unsigned encoder_percent = 0;
  unsigned decoder_percent = 0;
};

// What only the passing of time tells of a slice.
struct History {
  census::Totals totals;
  double compute_percent = 0;
  double waiting_percent = 0;
  Nanos last_active = 0;  // 0 if it was never seen to launch.
};

struct CardReport {
  std::string uuid;
  int index = 0;
  std::string type;
  bool healthy = false;
  std::string fault;
  uint64_t memory_total_bytes = 0;
  cards::CardUsage gauges;  // Without its processes.
  std::optional<uint64_t> unmanaged_bytes;

  uint64_t memory_granted_bytes = 0;
  int compute_granted_percent = 0;
  double compute_used_percent = 0;
  size_t tenants = 0;
};

struct SliceReport {
  std::string uuid;
  census::SliceUse now;
  History history;
  Sighting sighting;
  std::optional<unsigned> encoder_percent;  // Empty where the card's own is.
  std::optional<unsigned> decoder_percent;

  uint64_t memory_bytes() const { return now.use.memory() + sighting.untracked_bytes; }
};

struct TenantReport {
  census::TenantUse tenant;  // Without its slices.
  std::vector<SliceReport> slices;

  // A newer pod of the same name has this container too, and only one can have the series.
  bool superseded = false;
};

struct UnreadableFiles {
  size_t grants = 0;
  size_t records = 0;
  size_t ledgers = 0;
  size_t pod_tags = 0;
};

struct Report {
  std::string node;
  Nanos taken_at = 0;
  Nanos window = 0;            // What the percentages cover.
  std::string driver_problem;  // Empty while NVML answers.
  std::vector<CardReport> cards;
  std::vector<TenantReport> tenants;  // Without nested ones.
  UnreadableFiles unreadable;
};

}  // namespace aliquot::agent::monitor
