// What the driver says that a card is doing. A figure that the card cannot give is absent.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace aliquot::agent::cards {

struct ProcessUsage {
  uint64_t memory_bytes = 0;
  unsigned encoder_percent = 0;  // Means over the last second or so.
  unsigned decoder_percent = 0;
};

struct CardUsage {
  std::optional<uint64_t> used_bytes;  // Without what the driver keeps for itself.
  std::optional<uint64_t> reserved_bytes;
  std::optional<unsigned> busy_percent;
  std::optional<unsigned> memory_busy_percent;
  std::optional<unsigned> encoder_percent;
  std::optional<unsigned> decoder_percent;
  std::optional<unsigned> celsius;
  std::optional<unsigned> milliwatts;
  std::map<unsigned, ProcessUsage> processes;  // By the PID that NVML gives the agent.
};

// By UUID. A card that does not answer is left out.
using Usage = std::map<std::string, CardUsage>;

}  // namespace aliquot::agent::cards
