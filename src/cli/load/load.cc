#include "cli/load/load.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "cli/error.h"
#include "cli/load/workload.h"
#include "cli/quantities.h"
#include "core/size.h"

namespace aliquot::cli {
namespace {

// The card idles for a moment between batches, which must be too rare to count.
constexpr Nanos kBatchLength = 50 * kMillisecond;
constexpr Nanos kMostKernelsInBatch = 1000;

struct Options {
  const Command::Value& seconds;
  const Command::Value& warmup;
  const Command::Value& kernel_ms;
  const Command::Value& rounds;
  const Command::Value& memory;
  const Command::Value& device;
  const Command::Value& output;
};

struct Plan {
  Nanos duration = 0;
  Nanos warmup = 0;
  Nanos kernel_length = 0;
  uint32_t rounds = 0;  // 0: calibrate.
  std::optional<MemoryAmount> memory;
  bool all_memory = false;
  int device = 0;
  bool json = false;
};

struct Outcome {
  std::string card;
  uint64_t total_bytes = 0;
  uint64_t used_bytes = 0;
  uint64_t taken_bytes = 0;
  uint32_t rounds = 0;
  int64_t kernels = 0;
  double seconds = 0;
  double operations_per_second = 0;
};

Plan ReadPlan(const Options& options) {
  const auto time = [](const char* option, const std::string& text, double least, double most,
                       Nanos unit) {
    return std::llround(ParseNumber(option, text, least, most) * static_cast<double>(unit));
  };
  const auto whole = [](const char* option, const std::string& text, int64_t least, int64_t most) {
    const int64_t value = ParseInteger(text).value_or(-1);
    if (value >= least && value <= most) return value;
    throw Error(std::string(option) + " \"" + text + "\": expected a whole number from " +
                std::to_string(least) + " to " + std::to_string(most));
  };
  if (options.rounds && options.kernel_ms) throw Error("give --rounds or --kernel-ms, not both");
  Plan plan;
  plan.duration = time("--seconds", options.seconds.value_or("5"), 0, 1e8, kSecond);
  plan.warmup = time("--warmup", options.warmup.value_or("0"), 0, 1e8, kSecond);
  plan.kernel_length =
      time("--kernel-ms", options.kernel_ms.value_or("1"), 0.01, 1e4, kMillisecond);
  if (options.rounds) {
    plan.rounds = static_cast<uint32_t>(whole("--rounds", *options.rounds, 1, UINT32_MAX));
  }
  plan.all_memory = options.memory == "all";
  if (options.memory && !plan.all_memory) plan.memory = ParseMemory(*options.memory);
  plan.device = static_cast<int>(whole("--device", options.device.value_or("0"), 0, 1000));
  plan.json = options.output == "json";
  if (!plan.json && options.output.value_or("text") != "text") {
    throw Error("--output \"" + *options.output + "\": expected text or json");
  }
  return plan;
}

// Keeps the card busy for at least `duration`. Returns the number of kernels and their time.
std::pair<int64_t, Nanos> KeepBusy(const Workload& workload, uint32_t rounds, Nanos duration) {
  const Nanos start = Now();
  int64_t kernels = 0;
  for (Nanos batch = 1; Now() - start < duration;) {
    const Nanos each = workload.Run(rounds, static_cast<int>(batch)) / batch + 1;
    kernels += batch;
    batch = std::clamp<Nanos>(kBatchLength / each, 1, kMostKernelsInBatch);
  }
  return {kernels, Now() - start};
}

Outcome Load(Machine& machine, const Plan& plan) {
  const Workload workload(machine, plan.device);
  Outcome outcome;
  outcome.card = workload.CardName();
  outcome.total_bytes = workload.TotalAndFreeMemory().first;
  const uint64_t asked = plan.memory ? plan.memory->Of(outcome.total_bytes) : 0;
  outcome.taken_bytes = workload.TakeMemory(plan.all_memory ? kMaxSize : asked);
  if (outcome.taken_bytes < asked) {
    throw Error("out of memory after " + SizeText(outcome.taken_bytes) + " of " + SizeText(asked));
  }
  outcome.used_bytes = Excess(outcome.total_bytes, workload.TotalAndFreeMemory().second);
  outcome.rounds = plan.rounds != 0 ? plan.rounds : workload.Calibrate(plan.kernel_length);

  KeepBusy(workload, outcome.rounds, plan.warmup);
  const auto [kernels, took] = KeepBusy(workload, outcome.rounds, plan.duration);
  if (kernels == 0) return outcome;
  outcome.kernels = kernels;
  outcome.seconds = static_cast<double>(took) / kSecond;
  outcome.operations_per_second = static_cast<double>(kernels) * outcome.rounds *
                                  static_cast<double>(workload.threads()) / outcome.seconds;
  return outcome;
}

void PrintJson(const Outcome& outcome, bool simulated) {
  const nlohmann::ordered_json report = {
      {"version", 1},
      {"card", outcome.card},
      {"simulated", simulated},
      {"memory_total_bytes", outcome.total_bytes},
      {"memory_used_bytes", outcome.used_bytes},
      {"memory_taken_bytes", outcome.taken_bytes},
      {"rounds", outcome.rounds},
      {"kernels", outcome.kernels},
      {"seconds", outcome.seconds},
      {"fma_per_second", outcome.operations_per_second},
  };
  puts(report.dump(2).c_str());
}

void PrintText(const Outcome& outcome, bool simulated) {
  printf("card     %s%s\n", outcome.card.c_str(), simulated ? " (not a GPU)" : "");
  printf("memory   took %s; %s of %s in use\n", SizeText(outcome.taken_bytes).c_str(),
         SizeText(outcome.used_bytes).c_str(), SizeText(outcome.total_bytes).c_str());
  printf("compute  %ld kernels in %.2f s: %.2f trillion multiply-adds a second\n", outcome.kernels,
         outcome.seconds, outcome.operations_per_second / 1e12);
}

}  // namespace

void AddLoad(CommandLine& line) {
  Command& load = line.Add("load", "Keep a card busy, and report how much work was done");
  const Options options = {
      load.Option("--seconds", "S", "How long to measure; the default is 5"),
      load.Option("--warmup", "S", "How long to work before measuring; the default is 0"),
      load.Option("--kernel-ms", "MS", "The length of one kernel; the default is 1"),
      load.Option("--rounds", "N", "The length in rounds instead, as an earlier load reported it"),
      load.Option("--memory", "SIZE|N%|all", "Memory to take and hold meanwhile"),
      load.Option("--device", "N", "The card, as CUDA numbers it; the default is 0"),
      load.Option("-o,--output", "text|json", "The default is text"),
  };
  load.OnRun([options](Machine& machine) {
    const Plan plan = ReadPlan(options);
    const Outcome outcome = Load(machine, plan);
    (plan.json ? PrintJson : PrintText)(outcome, machine.simulated());
    if (fflush(stdout) != 0) throw Error::FromErrno("cannot write the report");
    return 0;
  });
}

}  // namespace aliquot::cli
