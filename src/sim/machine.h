// The simulated machine as one process sees it: who is alive, who holds what, and each card's time.
#pragma once

#include <functional>
#include <vector>

#include "sim/state.h"

namespace aliquot::sim {

// The period of NVML's utilisation samples.
inline constexpr Nanos kUsagePeriod = 200 * kMillisecond;

// A card's service clock just now, and the `ends` that time_slicing.h needs to predict it.
struct Timeline {
  Moment now;
  std::vector<Nanos> ends;
};

struct Usage {
  Nanos ended = 0;
  unsigned percent = 0;
  MemberId credited = 0;  // One of the processes that were busy, which gets all of the credit.
};

class Machine {
 public:
  // Throws SetupError.
  explicit Machine(Settings settings);
  ~Machine();
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  const Settings& settings() const { return settings_; }
  unsigned slots_in_use() const { return state_->slots_in_use; }
  Slot& slot(unsigned index) const { return state_->slots[index]; }
  CardState& card(unsigned index) const { return state_->cards[index]; }

  // Makes this process a member until the calling thread ends. That thread must use no robust
  // mutex afterwards. Throws SetupError.
  MemberId Join();

  bool IsAlive(unsigned slot) const;
  bool IsMember(MemberId id) const { return IsAlive(SlotOf(id)) && slot(SlotOf(id)).id == id; }

  // Whether a process is alive and has not been moved off its cards.
  bool IsResident(unsigned slot) const;

  bool IsSplit(unsigned index) const { return settings_.model != nullptr && card(index).mig_mode; }

  // Whether this process can compute on a card: on a split one, only in an instance that exists.
  bool CanOpen(unsigned card) const;

  // In this process's instance, or else on the whole card.
  uint64_t UsedBytes(unsigned card) const;

  // Calls `take`, as the only taker of memory on the machine, if there is room for `bytes[card]`
  // more on every card.
  bool Admit(MemberId taker, std::span<const uint64_t> bytes, const std::function<void()>& take);

  // Brings a card's service clock up to the present. Do so just before publishing new work, or the
  // work would count as having been there all along.
  void Settle(unsigned card, Timeline& timeline) const;

  // The last whole period.
  Usage LastUsage(unsigned card) const;

 private:
  void RecordBusy(unsigned card, Nanos from, Nanos to, MemberId credited) const;

  Settings settings_;
  State* state_;
};

// Without the kernel's timer slack, which is longer than many kernels.
void SleepPrecisely(Nanos duration);

}  // namespace aliquot::sim
