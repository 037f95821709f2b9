#include "sim/engine.h"

#include <algorithm>
#include <utility>

namespace aliquot::sim {
namespace {

// A neighbour's death or a flag can end a wait earlier than predicted.
constexpr Nanos kLongestSleep = 5 * kMillisecond;
constexpr Nanos kFlagPeriod = 250 * kMicrosecond;

}  // namespace

Engine::Engine(Machine& machine, MemberId member)
    : machine_(machine), slot_(SlotOf(member)), lanes_(machine.settings().cards) {}

TaskPtr Engine::Submit(unsigned card, Work work, std::vector<TaskPtr> after) {
  if (!std::exchange(lanes_[card].in_use, true)) Settle(card);
  std::erase(after, nullptr);
  auto task = std::make_shared<Task>(
      Task{card, std::move(work), std::move(after), lanes_[card].timeline.now.service});
  if (!Step(task)) waiting_.push_back(task);
  Publish();
  return task;
}

void Engine::Advance() {
  for (unsigned card = 0; card < lanes_.size(); ++card) {
    if (lanes_[card].in_use) Settle(card);
  }
  if (waiting_.empty()) return;
  // One task's effect can be what an earlier one waits for.
  do {
    for (Lane& lane : lanes_) lane.spinning = false;
  } while (waiting_.remove_if([&](const TaskPtr& task) { return Step(task); }) != 0);
  Publish();
}

bool Engine::IsDone(const TaskPtr& task) const {
  return !task || failed_ || task->end <= lanes_[task->card].timeline.now.service;
}

Nanos Engine::TimeToWait(const Task& task) const {
  if (task.end == kNever) return kFlagPeriod;
  const Timeline& timeline = lanes_[task.card].timeline;
  const Nanos left = WallAt(timeline.now, timeline.ends, task.end) - timeline.now.wall;
  return std::clamp(left, kMicrosecond, kLongestSleep);
}

void Engine::Settle(unsigned card) {
  Lane& lane = lanes_[card];
  const Timeline before = lane.timed.empty() ? Timeline() : lane.timeline;
  machine_.Settle(card, lane.timeline);
  const Moment now = lane.timeline.now;

  // The forecast is exact unless neighbours came or went, so it is stretched to fit the present.
  const auto forecast = [&](Nanos service) {
    return static_cast<double>(WallAt(before.now, before.ends, service) - before.now.wall);
  };
  while (!lane.timed.empty() && lane.timed.begin()->first <= now.service) {
    Task& task = *lane.timed.begin()->second;
    const double stretch = static_cast<double>(now.wall - before.now.wall) / forecast(now.service);
    task.wall_end = before.now.wall + static_cast<Nanos>(forecast(task.end) * stretch);
    lane.timed.erase(lane.timed.begin());
  }
}

// Returns whether the task needs no more attention.
bool Engine::Step(const TaskPtr& task) {
  if (failed_) return true;
  Lane& lane = lanes_[task->card];
  const Moment now = lane.timeline.now;
  Work& work = task->work;
  if (task->end == kNever) {
    if (!Start(*task)) return false;
    if (work.until && (task->start > now.service || !work.until())) {
      lane.spinning |= work.spins;
      return false;
    }
    task->end = (work.until ? now.service : task->start) + work.duration;
    lane.work_end = std::max(lane.work_end, task->end);
    if (work.timed && task->end > now.service) lane.timed.emplace(task->end, task);
    task->wall_end = now.wall;
  }
  if (!work.effect) return true;
  if (task->end > now.service) return false;
  std::exchange(work.effect, nullptr)();
  return true;
}

// Returns whether its start is known. Another card's clock says nothing about this one's future.
bool Engine::Start(Task& task) const {
  for (; !task.after.empty(); task.after.pop_back()) {
    const TaskPtr& earlier = task.after.back();
    const bool same_card = earlier->card == task.card;
    if (same_card ? earlier->end == kNever : !IsDone(earlier)) return false;
    task.start =
        std::max(task.start, same_card ? earlier->end : lanes_[task.card].timeline.now.service);
  }
  return true;
}

void Engine::Publish() {
  for (unsigned card = 0; card < lanes_.size(); ++card) {
    Lane& lane = lanes_[card];
    if (!lane.in_use) continue;
    const Nanos end = failed_ ? 0 : lane.spinning ? kNever : lane.work_end;
    const Nanos replaced = machine_.card(card).work_ends[slot_].exchange(end);
    std::vector<Nanos>& ends = lane.timeline.ends;
    if (const auto old = std::ranges::find(ends, replaced); old != ends.end()) ends.erase(old);
    if (end > lane.timeline.now.service) ends.insert(std::ranges::upper_bound(ends, end), end);
  }
  machine_.slot(slot_).has_waiting_work = !waiting_.empty();
}

}  // namespace aliquot::sim
