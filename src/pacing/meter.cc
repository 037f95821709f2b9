#include "pacing/meter.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace aliquot::pacing {
namespace {

constexpr Nanos kMeanInterval = kMillisecond;
constexpr Nanos kSteadyInterval = 4 * kMillisecond;
constexpr Nanos kCarefreeInterval = 6 * kMillisecond;  // While no launch is held.
constexpr Nanos kHurriedInterval = 250 * kMicrosecond;
constexpr Nanos kFirstDrainInterval = 120 * kMicrosecond;
constexpr Nanos kLongestUnwatchedDrain = 8 * kMillisecond;

// Beyond this many sampling processes each looks less often, so that all together cost no more.
constexpr int kCrowd = 3;

// The pace is set anew after a round of samples, by how many differed from the one before. Were it
// set after each, a sample would decide how long it stands for, and favour the steadier state.
constexpr int kRound = 256;
constexpr int kRestless = kRound / 4;

// A waiting neighbour loses an interval each time that the work ends. With so many samples for each
// change that is under 2% of the card, and work that seldom ends needs no hurry at all.
constexpr Nanos kHurriedSamplesPerChange = 32;

constexpr Nanos kLongestFirstLaunch = 100 * kMicrosecond;

// After a longer gap the process was stopped, and one sample says nothing about all that time.
constexpr Nanos kLongestBusyGap = 250 * kMillisecond;

double Weight(bool busy, int others) { return busy ? 1.0 / (others + 1) : 0; }

Nanos Scale(Nanos time, double factor) {
  return static_cast<Nanos>(static_cast<double>(time) * factor);
}

}  // namespace

Reading Meter::Advance(Nanos now, double weight) {
  const Nanos elapsed = now - last_;
  const Reading reading = {Scale(std::min(elapsed, kLongestBusyGap), weight),
                           weight == 0 && !held_ ? elapsed : 0};
  last_ = now;
  just_released_ = false;
  if (!held_) flowed_ += elapsed;
  return reading;
}

Reading Meter::Sample(Nanos now, bool busy, int others) {
  const double weight = Weight(busy, others);
  const Reading reading = Advance(now, held_ ? (weight_ + weight) / 2 : weight_);
  if (!held_) Count(busy != (weight_ > 0));
  weight_ = weight;
  return reading;
}

void Meter::Count(bool differs) {
  changes_ += differs ? 1 : 0;
  if (++samples_ < kRound) return;
  const Nanos interval = kMeanInterval * kRestless / std::max(changes_, 1);
  slowing_ = std::clamp(interval, kMeanInterval, kSteadyInterval) - kMeanInterval;
  hurried_ = std::exchange(flowed_, 0) / std::max(changes_, 1) / kHurriedSamplesPerChange;
  carefree_ = !std::exchange(held_in_round_, false);
  samples_ = changes_ = 0;
}

Reading Meter::Hold(Nanos now, bool busy, int others, Nanos queued) {
  const Reading reading = Advance(now, weight_);
  busy_before_hold_ = weight_ > 0;
  weight_ = Weight(busy, others);
  held_ = held_in_round_ = true;
  carefree_ = false;
  ran_ahead_ = queued > 0;
  busy_until_ = now + std::min(queued * 3 / 4, kLongestUnwatchedDrain);
  held_since_ = now;
  return reading;
}

Reading Meter::Release(Nanos now, int others) {
  const Reading reading = Advance(now, weight_);
  weight_ = Weight(busy_before_hold_, others);
  held_ = false;
  just_released_ = true;
  return reading;
}

void Meter::LaunchedOnIdle(Nanos now) {
  if (std::exchange(just_released_, false)) last_ = std::min(now, last_ + kLongestFirstLaunch);
}

Reading Meter::LetThrough(Nanos now, int others) {
  const Reading reading = Advance(now, weight_);
  weight_ = Weight(true, others);
  held_since_ = now;
  return reading;
}

Nanos Meter::NextInterval(Company company, int others, int crowd) {
  const Nanos hurried = std::clamp(held_ ? 0 : hurried_, kHurriedInterval, kMeanInterval);
  const Nanos mean = (company == Company::kWaitingNeighbour ? hurried : kMeanInterval) *
                     std::max(1, crowd / kCrowd);
  const bool alone = company == Company::kAlone;
  if (!held_ && !alone) return Scale(mean, Exponential());
  if (!held_) return Scale(carefree_ ? kCarefreeInterval : mean + slowing_, Exponential());
  const Nanos interval = kFirstDrainInterval * (others + 1) + (last_ - held_since_) / 8;
  return std::max(Scale(std::min(interval, mean), 0.5 + Uniform()),
                  alone ? busy_until_ - last_ : 0);
}

double Meter::Uniform() {
  random_ ^= random_ << 13U;
  random_ ^= random_ >> 7U;
  random_ ^= random_ << 17U;
  return static_cast<double>(random_ >> 11U) * 0x1p-53;
}

// -ln(uniform), with a logarithm that is good to 1% and needs no libm.
double Meter::Exponential() {
  constexpr double kLn2 = 0.693147;
  const auto bits = std::bit_cast<uint64_t>(1 - Uniform());
  const double exponent = static_cast<double>(bits >> 52U) - 1023;
  const double fraction = static_cast<double>(bits & ((uint64_t{1} << 52U) - 1)) * 0x1p-52;
  return -kLn2 * (exponent + fraction + 0.3466 * fraction * (1 - fraction));
}

}  // namespace aliquot::pacing
