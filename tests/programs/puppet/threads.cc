// The commands that run another command: many times, at a set moment, or on other threads.
#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

#include "programs/puppet/command.h"
#include "programs/puppet/linked.h"

namespace puppet {
namespace {

constexpr size_t kMaxDurations = 10'000;
constexpr uint64_t kSpinNanoseconds = 2'000'000;

struct RunningLoop {
  std::thread thread;
  std::atomic<bool> stopping = false;
  std::mutex mutex;  // Guards the rest.
  unsigned status = 0;
  uint64_t steps = 0;
  uint64_t last_end = 0;
  std::vector<uint64_t> durations;
};

// Never destroyed: a program may exit while its threads are at work.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
auto& loops = *new std::vector<RunningLoop*>;

CUcontext CurrentContext() {
  CUcontext context = nullptr;
  cuCtxGetCurrent(&context);
  return context;
}

void RunLoop(RunningLoop& loop, CUcontext context, std::chrono::microseconds pause, Words command) {
  if (context != nullptr) cuCtxSetCurrent(context);
  while (!loop.stopping) {
    std::this_thread::sleep_for(pause);
    const uint64_t began = Now();
    const unsigned status = Run(command).status;
    const uint64_t ended = Now();
    const std::lock_guard lock(loop.mutex);
    loop.status = status;
    if (status != 0) return;
    ++loop.steps;
    loop.last_end = ended;
    if (loop.durations.size() < kMaxDurations) loop.durations.push_back(ended - began);
  }
}

}  // namespace

Reply Repeat(Words words) {
  Reply reply;
  for (uint64_t left = At(words, 0); left > 0 && reply.status == 0; --left) {
    reply = Run(words.subspan(1));
  }
  return reply;
}

Reply AtMoment(Words words) {
  const uint64_t moment = At(words, 0);
  if (const uint64_t now = Now(); now + kSpinNanoseconds < moment) {
    std::this_thread::sleep_for(std::chrono::nanoseconds(moment - kSpinNanoseconds - now));
  }
  while (Now() < moment) continue;
  return Run(words.subspan(1));
}

Reply Threads(Words words) {
  CUcontext context = CurrentContext();
  Reply reply = {0, std::vector<Value>(At(words, 0))};
  std::atomic<size_t> ready = 0;
  std::vector<std::thread> threads;
  threads.reserve(reply.out.size());
  for (Value& status : reply.out) {
    threads.emplace_back([&] {
      if (context != nullptr) cuCtxSetCurrent(context);
      for (++ready; ready < reply.out.size();) std::this_thread::yield();
      status = uint64_t{Run(words.subspan(1)).status};
    });
  }
  for (std::thread& thread : threads) thread.join();
  return reply;
}

Reply Loop(Words words) {
  const std::chrono::microseconds pause(At(words, 0));
  RunningLoop* loop = loops.emplace_back(new RunningLoop);
  loop->thread = std::thread([loop, pause, context = CurrentContext(),
                              command = std::vector(words.begin() + 1, words.end())] {
    RunLoop(*loop, context, pause, command);
  });
  return {0, {loops.size() - 1}};
}

Reply Progress(Words words) {
  RunningLoop& loop = *loops.at(At(words, 0));
  const std::lock_guard lock(loop.mutex);
  Reply reply = {loop.status, {loop.steps, loop.last_end}};
  reply.out.insert(reply.out.end(), loop.durations.begin(), loop.durations.end());
  loop.durations.clear();
  return reply;
}

Reply Stop(Words words) {
  RunningLoop& loop = *loops.at(At(words, 0));
  loop.stopping = true;
  loop.thread.join();
  return {loop.status};
}

}  // namespace puppet
