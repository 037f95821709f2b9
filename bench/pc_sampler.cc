// Notes where one thread is, at a fixed interval. profiler.py loads it.
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <ctime>
#include <span>

namespace {

std::span<uint64_t> room;
volatile size_t used = 0;
timer_t timer;

void Note(int /*signal*/, siginfo_t* /*about*/, void* context) {
  const mcontext_t& machine = static_cast<ucontext_t*>(context)->uc_mcontext;
  if (used == room.size()) return;
#ifdef __aarch64__
  room[used] = machine.pc;
#else
  room[used] = static_cast<uint64_t>(machine.gregs[REG_RIP]);
#endif
  used = used + 1;
}

}  // namespace

// Samples the calling thread. False if it cannot.
extern "C" bool StartSampling(uint64_t* addresses, size_t capacity, long nanoseconds) {
  room = {addresses, capacity};
  used = 0;
  struct sigaction action {};
  action.sa_sigaction = Note;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGPROF;
  event._sigev_un._tid = gettid();
  const itimerspec every = {{0, nanoseconds}, {0, nanoseconds}};
  return sigaction(SIGPROF, &action, nullptr) == 0 &&
         timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 &&
         timer_settime(timer, 0, &every, nullptr) == 0;
}

// Returns how many addresses were noted.
extern "C" size_t StopSampling() {
  timer_delete(timer);
  return used;
}
