// The work that one process has given its cards.
//
// Nothing runs. A task's end is worked out on its card's service clock as soon as the ends of the
// tasks before it are known, which for plain kernels is at launch. Only tasks that read or write
// memory, and those behind them, wait for Advance().
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <vector>

#include "sim/machine.h"

namespace aliquot::sim {

struct Work {
  Nanos duration = 0;
  std::function<void()> effect = {};  // Happens at its end.
  std::function<bool()> until = {};   // It does not end before this holds,
  bool spins = false;                 // and meanwhile it keeps the card busy.
  bool timed = false;                 // Note the wall time of its end.
};

struct Task {
  unsigned card = 0;
  Work work;
  std::vector<std::shared_ptr<Task>> after;
  Nanos start = 0;
  Nanos end = kNever;
  Nanos wall_end = 0;
};

using TaskPtr = std::shared_ptr<Task>;

class Engine {
 public:
  Engine(Machine& machine, MemberId member);

  // Null tasks in `after` are ignored. The present is that of the last Advance().
  TaskPtr Submit(unsigned card, Work work, std::vector<TaskPtr> after);

  // Moves to the present, and lets everything happen that is due.
  void Advance();

  // For an effect to call: all work ends, as does any that is submitted later.
  void Fail() { failed_ = true; }
  bool failed() const { return failed_; }

  bool IsDone(const TaskPtr& task) const;

  // How long to sleep before looking at an unfinished task again.
  Nanos TimeToWait(const Task& task) const;

  // Whether something depends on Advance() being called even if the program calls nothing.
  bool NeedsWatching() const { return !waiting_.empty(); }

 private:
  struct Lane {
    bool in_use = false;
    Timeline timeline;
    Nanos work_end = 0;
    bool spinning = false;
    std::multimap<Nanos, TaskPtr> timed;
  };

  void Settle(unsigned card);
  bool Step(const TaskPtr& task);
  bool Start(Task& task) const;
  void Publish();

  Machine& machine_;
  unsigned slot_;
  std::vector<Lane> lanes_;
  std::list<TaskPtr> waiting_;
  bool failed_ = false;
};

}  // namespace aliquot::sim
