// The cards that can be split by MIG, and how one is split.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace aliquot::sim {

inline constexpr unsigned kSegments = 8;  // Of a card's memory.

struct MigProfile {
  const char* name;
  unsigned number;  // By which NVML is asked about it.
  unsigned id;
  unsigned slices;
  unsigned most;  // Instances on one card.
  unsigned multiprocessors;
  unsigned memory_mib;
  unsigned size;    // In segments.
  unsigned starts;  // A bit for each segment at which it can begin.

  // Both the number and the ID of the compute profile that fills it.
  unsigned compute_id() const { return slices < 5 ? slices - 1 : 4; }
};

struct Model {
  std::string_view word;  // In ALIQUOT_SIM.
  const char* name;
  unsigned memory_mib;
  std::span<const MigProfile> profiles;

  // Each is null if there is none.
  static const Model* Named(std::string_view word);
  const MigProfile* WithId(unsigned id) const;
};

// A GPU instance has at most one compute instance here, which takes all of it.
struct MigPlace {
  uint8_t taken : 1 = 0;
  uint8_t has_compute : 1 = 0;
  uint8_t profile_id : 6 = 0;
};

// By the segment at which each instance begins. It changes in one atomic step.
struct alignas(8) MigLayout : std::array<MigPlace, kSegments> {};

// The instance that a process was given on a card.
struct MigSeat {
  const MigProfile* profile = nullptr;  // Null if it has the card itself.
  unsigned start = 0;

  // As Holding::instance has it.
  uint32_t tag() const { return profile != nullptr ? InstanceId(start) : 0; }
  static uint32_t InstanceId(unsigned start) { return start + 1; }
};

}  // namespace aliquot::sim
