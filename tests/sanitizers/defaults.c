// The sanitizers' settings. They are in each program, so that they hold in a container too.
#include <pthread.h>
#include <time.h>
#include <unistd.h>

// They are read before instrumented code can run.
#define EARLY __attribute__((no_sanitize("address", "thread", "undefined")))

static pid_t first_pid;

__attribute__((constructor)) static void NotePid(void) { first_pid = getpid(); }

// NOLINTBEGIN(bugprone-reserved-identifier): the run times' names.
// SIGBUS is what a tenant gets for truncating its own files, as some tests have it do.
EARLY const char* __asan_default_options(void) {
  return "detect_stack_use_after_return=1:handle_sigbus=0";
}

EARLY const char* __ubsan_default_options(void) { return "halt_on_error=1:print_stacktrace=1"; }

EARLY const char* __tsan_default_options(void) {
  // Tenants start threads after a fork, and a second's sleep at each exit would look like a hang.
  return "die_after_fork=0:atexit_sleep_ms=0:second_deadlock_stack=1:handle_sigbus=0";
}

// The distribution's gRPC is not instrumented, so TSan cannot see how it hands data between
// threads. Nor does it see libstdc++ count the holders of an exception that a future passed on.
EARLY const char* __tsan_default_suppressions(void) {
  return "race:libgrpc\nrace:libgpr\nrace:libabsl_\nrace:libupb\n"
         "race:std::__future_base::_Result*::~_Result\n";
}

EARLY const char* __lsan_default_options(void) { return "print_suppressions=0"; }

// The library never frees what it has put in the environment, since getenv's callers may keep it.
EARLY const char* __lsan_default_suppressions(void) {
  return "leak:VisibleDevicesOverride::VisibleDevicesOverride\n";
}

// A forked child has lost its parent's other threads, and so all that only they pointed to.
int __lsan_is_turned_off(void) { return getpid() != first_pid; }
// NOLINTEND(bugprone-reserved-identifier)

#ifdef __SANITIZE_THREAD__
// std::timed_mutex calls this, which GCC 12's TSan does not know to take a lock.
int pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t clock, const struct timespec* until) {
  const long long second = 1000000000;
  struct timespec now, wall;
  clock_gettime(clock, &now);
  clock_gettime(CLOCK_REALTIME, &wall);
  const long long fraction = second + wall.tv_nsec + until->tv_nsec - now.tv_nsec;
  wall.tv_sec += until->tv_sec - now.tv_sec + fraction / second - 1;
  wall.tv_nsec = fraction % second;
  return pthread_mutex_timedlock(mutex, &wall);
}
#endif
