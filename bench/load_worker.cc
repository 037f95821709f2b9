// The measured program of worker.py: load_worker [sleeping]
//
// It obeys a line of input between two steps, and answers each with a line of JSON.
//
//   run ROUNDS KERNELS PAUSE_US CPU_US   from now on, steps of a pause, so many kernels and a wait
//                                        for them, with work on the CPU after each launch
//   rest                                 no more steps
//   mark                                 only the answer
//   steps                                answers with when each step's work began, and its length
//   cost                                 answers with what a limiter's threads have used
//
// With `sleeping`, it waits for the card without spinning.
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "core/clock.h"
#include "setup.h"

namespace aliquot::bench {
namespace {

constexpr unsigned kBlockingSync = 4;

double Seconds(Nanos time) { return static_cast<double>(time) / kSecond; }

bool HasInput() {
  pollfd input = {STDIN_FILENO, POLLIN, 0};
  return poll(&input, 1, 0) > 0;
}

void Compute(Nanos length) {
  for (const Nanos end = Now() + length; Now() < end;) continue;
}

// Since the last answer.
struct Step {
  Nanos length = 0;
  Nanos launched = 0;  // When its first launch returned.
  Nanos ended = 0;
};

// The moment is that at which the last step ended.
void Answer(uint64_t kernels, Nanos moment, std::vector<Step> steps) {
  std::ranges::sort(steps, {}, &Step::length);
  const Nanos p99 = steps.empty() ? 0 : steps[(steps.size() * 99 + 99) / 100 - 1].length;
  printf("{\"kernels\":%lu,\"moment\":%.7f,\"step_p99\":%.7f}\n", kernels, Seconds(moment),
         Seconds(p99));
}

void AnswerSteps(const std::vector<Step>& steps) {
  printf("{");
  for (const Step& step : steps) {
    printf("%s\"%.7f\":%.7f", &step == steps.data() ? "" : ",", Seconds(step.launched),
           Seconds(step.ended - step.launched));
  }
  printf("}\n");
}

// Those are all but the main thread, and those that the driver has named.
void AnswerCost() {
  Nanos used = 0;
  Nanos queued = 0;
  long wake_ups = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    const int thread = std::stoi(task.path().filename());
    std::ifstream status(task.path() / "status");
    std::string word;
    if (thread == getpid() || (status >> word >> word && word.starts_with("cuda"))) continue;
    while (status >> word && word != "voluntary_ctxt_switches:") continue;
    long count = 0;
    status >> count;
    wake_ups += count;
    Nanos waited_for_cpu = 0;
    std::ifstream(task.path() / "schedstat") >> word >> waited_for_cpu;
    queued += waited_for_cpu;
    used +=
        Now(static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3U | 6U));  // Its own clock.
  }
  printf("{\"seconds\":%.7f,\"queued\":%.7f,\"wake_ups\":%ld,\"moment\":%.7f}\n", Seconds(used),
         Seconds(queued), wake_ups, Seconds(Now()));
}

void Serve(const Setup& setup) {
  uint32_t rounds = 0;
  unsigned per_step = 0;
  useconds_t pause = 0;
  useconds_t on_cpu = 0;
  uint64_t kernels = 0;
  Nanos moment = Now();
  std::vector<Step> steps;
  for (std::string verb = "mark"; std::cin; std::cin >> verb) {
    if (verb == "run") std::cin >> rounds >> per_step >> pause >> on_cpu;
    if (verb == "rest") per_step = 0;
    if (verb == "cost") {
      AnswerCost();
    } else if (verb == "steps") {
      AnswerSteps(std::exchange(steps, {}));
    } else {
      Answer(kernels, moment, std::exchange(steps, {}));
    }
    fflush(stdout);
    while (per_step != 0) {
      if (pause != 0) usleep(pause);
      const Nanos began = Now();
      Nanos launched = 0;
      for (unsigned count = 0; count < per_step; ++count) {
        Must(setup.Launch(setup.cuda, rounds), "cuLaunchKernel");
        if (count == 0) launched = Now();
        if (on_cpu != 0) Compute(on_cpu * kMicrosecond);
      }
      Must(setup.cuda.cuStreamSynchronize(setup.stream), "cuStreamSynchronize");
      moment = Now();
      steps.push_back({moment - began, launched, moment});
      kernels += per_step;
      if (HasInput()) break;
    }
  }
}

}  // namespace
}  // namespace aliquot::bench

int main(int count, char** /*words*/) {
  using namespace aliquot::bench;
  Serve(Setup(count > 1 ? kBlockingSync : 0));
}
