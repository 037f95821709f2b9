#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>

#include "core/clock.h"

namespace aliquot {

inline constexpr Nanos kForever = INT64_MAX;

// Sleeps while `word` is `seen`, for `at_most`. May return early. Works between processes.
inline void FutexWait(const std::atomic<uint32_t>& word, uint32_t seen, Nanos at_most) {
  if (at_most <= 0) return;
  const int error = errno;
  const timespec timeout = ToTimespec(at_most);
  syscall(SYS_futex, &word, FUTEX_WAIT, seen, at_most == kForever ? nullptr : &timeout);
  errno = error;
}

// Changes `word` and wakes all who sleep on it.
inline void FutexSignal(std::atomic<uint32_t>& word) {
  word.fetch_add(1);
  syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX);
}

// The same for a word in a file that another may cut short. The kernel makes the change, so that
// raises no SIGBUS.
inline void FutexSignalInFile(std::atomic<uint32_t>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_OP, INT_MAX, 0, &word,
          FUTEX_OP(FUTEX_OP_ADD, 1, FUTEX_OP_CMP_EQ, 0));
}

}  // namespace aliquot
