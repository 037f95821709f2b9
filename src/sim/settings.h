// What the ALIQUOT_SIM variables ask for, and the fixed traits of a simulated card.
#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/size.h"
#include "core/uuid.h"
#include "sim/mig.h"

namespace aliquot::sim {

inline constexpr unsigned kMaxCards = 16;
inline constexpr unsigned kMultiprocessors = 132;
inline constexpr unsigned kThreadsPerMultiprocessor = 2048;
inline constexpr unsigned kThreadsPerBlock = 1024;
inline constexpr int kComputeMajor = 9;
inline constexpr int kComputeMinor = 0;
inline constexpr int kCudaVersion = 13000;
inline constexpr const char* kCardName = "Aliquot Simulated GPU";

// Lines of NAME=VALUE that stand in for the variables, in a container.
inline constexpr const char* kSettingsFile = "/etc/aliquot-sim/settings";

// Why there is no simulated machine, in one line for the user.
struct SetupError : std::runtime_error {
  using std::runtime_error::runtime_error;
  void Print() const;
};

// How NVML names processes.
enum class PidView { kLocal, kHost, kHidden };

struct Settings {
  unsigned cards = 0;
  uint64_t card_bytes = 0;
  const Model* model = nullptr;  // Null for cards without MIG.
  uint64_t context_bytes = 518 * kMiB;
  PidView pids = PidView::kLocal;
  bool checkpoints = true;
  bool strict = false;
  std::string state_path;
  std::string host_proc = "/proc";
  std::string conditions_path;
  std::string machine_name;
  std::vector<unsigned> visible;  // The cards that this process has, in their order.
  std::array<MigSeat, kMaxCards> seats;

  // `lookup` is getenv or stands in for it. Throws SetupError.
  static Settings Read(const std::function<const char*(const char*)>& lookup);

  // From kSettingsFile if that exists, else from the environment. Throws SetupError.
  static Settings OfThisProcess();

  Uuid UuidOf(unsigned card) const;

  // Of a MIG device. One that is made again in the same place has the same.
  std::string UuidOf(unsigned card, const MigSeat& seat) const;

  const char* card_name() const { return model != nullptr ? model->name : kCardName; }

  // The part of a card that the driver keeps for itself, and the rest.
  uint64_t reserved_bytes() const;
  uint64_t usable_bytes() const { return card_bytes - reserved_bytes(); }

  // What this process's instance has, or else the card.
  uint64_t usable_bytes(unsigned card) const {
    const MigProfile* profile = seats[card].profile;
    return profile != nullptr ? profile->memory_mib * kMiB : usable_bytes();
  }
};

// Machines of different names have different cards.
Uuid CardUuid(unsigned card, std::string_view machine_name = "");
unsigned CardPciBus(unsigned card);

// Whether `text`, with or without its domain and function, is the card's PCI address.
bool IsPciAddressOf(unsigned card, const char* text);

}  // namespace aliquot::sim
