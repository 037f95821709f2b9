// The keeper: the command's parent, and the member that keeps the tenant for as long as the command
// or any descendant of it lives.
//
// It has a session of its own, so that nothing aimed at the job or its terminal hits it, and it
// adopts the command's orphans. It outlives `run` if they do, or if `run` is killed.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/run/channel.h"
#include "cli/run/signals.h"
#include "cli/simulation.h"
#include "tenant/folder.h"

namespace aliquot::cli {

struct Job {
  std::vector<std::string> words;
  std::vector<int> descriptors;  // Those that `run` inherited.
  const HeldSignals* signals = nullptr;
  tenant::Folder folder;
  Simulation* simulation = nullptr;

  // For a container, whose processes are not the command's descendants: whether it still runs.
  std::function<bool()> container_runs;
};

// From the keeper to `run`.
struct Report {
  enum class Kind { kStarted, kFailed, kStopped, kContinued, kEnded };

  Kind kind = Kind::kFailed;
  int status = 0;         // As waitpid gave it.
  bool stays_on = false;  // With kEnded: the keeper is not about to exit.
};

// From `run` to the keeper, after `true` in answer to kStarted: a signal for the command.
struct Relay {
  int signal = 0;
  bool went_to_group = false;
  bool is_for_run = false;  // SIGSTOP, to be sent back if the command is still stopped.
};

// Call it in a child of `run`, which must stay a member until the first report.
[[noreturn]] void RunKeeper(const Job& job, pid_t run, const Channel& channel);

// Waits until a signal is pending or the channel is ready.
void AwaitEither(const tenant::Fd& signals, const Channel& channel);

// A descriptor from which the blocked signals are read, without waiting.
tenant::Fd OpenSignals();

}  // namespace aliquot::cli
