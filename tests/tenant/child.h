// Real processes for unit tests.
#pragma once

#include <grp.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <functional>
#include <optional>

#include "tenant/files.h"

namespace aliquot::test {

// Only a test that is failing waits this long.
inline constexpr Nanos kPatience = 60 * kSecond;

inline constexpr uid_t kOtherUser = 12345;

template <typename Condition>
bool Eventually(Condition condition) {
  for (const Nanos deadline = Now() + kPatience; Now() < deadline; usleep(1000)) {
    if (condition()) return true;
  }
  return false;
}

// One end of a line between two processes.
class Channel {
 public:
  void Send(int64_t value = 0) const { send(socket_.get(), &value, sizeof value, MSG_NOSIGNAL); }

  // Empty if the other end is gone.
  std::optional<int64_t> Receive() const {
    pollfd ready = {socket_.get(), POLLIN, 0};
    int64_t value = 0;
    if (poll(&ready, 1, kPatience / kMillisecond) != 1 ||
        recv(socket_.get(), &value, sizeof value, 0) != sizeof value) {
      return std::nullopt;
    }
    return value;
  }

  // Sends, and then keeps all that the process holds until it is told to go on or is killed.
  void SendAndStay(int64_t value = 0) const {
    Send(value);
    Receive();
  }

  int fd() const { return socket_.get(); }

 protected:
  tenant::Fd socket_;
};

// The exit status, or 128 and the signal's number.
inline int WaitFor(pid_t pid) {
  int status = 0;
  waitpid(pid, &status, 0);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

inline constexpr int kKilled = 128 + SIGKILL;

// A forked process that runs `body` and talks to the test. It is killed with this object.
class Child : public Channel {
 public:
  explicit Child(const std::function<void(const Channel& test)>& body) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) != 0) std::abort();
    pid_ = fork();
    if (pid_ < 0) std::abort();
    const bool in_child = pid_ == 0;
    socket_ = tenant::Fd(ends[in_child ? 1 : 0]);
    close(ends[in_child ? 0 : 1]);
    if (!in_child) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    [&]() noexcept { body(*this); }();
    _exit(0);
  }
  ~Child() { Kill(); }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  pid_t pid() const { return pid_; }

  int Wait() { return WaitFor(std::exchange(pid_, 0)); }

  void Kill() {
    if (pid_ > 0 && kill(pid_, SIGKILL) == 0) Wait();
  }

  // Returns when it has stopped.
  void Stop() const {
    kill(pid_, SIGSTOP);
    waitpid(pid_, nullptr, WUNTRACED);
  }

  void Continue() const { kill(pid_, SIGCONT); }

 private:
  pid_t pid_ = 0;
};

// The rest is for the body of a Child.

// Ends the process if a step that the test builds on has failed.
inline void Require(bool condition) {
  if (!condition) std::abort();
}

inline void BecomeUser(uid_t user) {
  Require(setgroups(0, nullptr) == 0 && setgid(user) == 0 && setuid(user) == 0);
}

// Returns in a new process, the first of a new PID namespace. The caller stays behind to pass on
// its exit status.
inline void EnterPidNamespace() {
  Require(unshare(CLONE_NEWPID) == 0);
  if (const pid_t first = fork(); first != 0) _exit(WaitFor(first));
  prctl(PR_SET_PDEATHSIG, SIGKILL);
}

// Whether this is root, with the right to make namespaces.
inline bool IsPrivileged() {
  return geteuid() == 0 &&
         Child([](const Channel&) { _exit(unshare(CLONE_NEWPID | CLONE_NEWNS)); }).Wait() == 0;
}

}  // namespace aliquot::test

#define ALIQUOT_SKIP_UNLESS_PRIVILEGED() \
  if (!::aliquot::test::IsPrivileged()) GTEST_SKIP() << "needs root and namespaces"
