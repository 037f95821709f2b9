#include "cli/run/keeper.h"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "cli/run/descriptors.h"
#include "cli/run/executable.h"
#include "program/environment.h"

namespace aliquot::cli {
namespace {

// Helpers such as Python's resource tracker end just after their parent. Waiting that long for
// them lets `run` return with the tenant gone and its room free.
constexpr Nanos kStragglerTime = 100 * kMillisecond;

constexpr useconds_t kContainerPollMicroseconds = 250'000;
constexpr Nanos kDyingTime = 10 * kSecond;

[[noreturn]] void Execute(const Job& job, pid_t keeper, const Channel& gate) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != keeper || !gate.Receive<bool>()) raise(SIGKILL);
  const std::vector<char*> arguments = ExecList(job.words);
  CloseAllBut(job.descriptors);
  job.signals->Restore();
  execvp(arguments.front(), arguments.data());
  _exit(ReportCannotRun(job.words.front()));
}

class Keeper {
 public:
  Keeper(const Job& job, pid_t run, const Channel& channel)
      : job_(job), run_(run), channel_(channel) {}

  void Start() {
    Check(job_.folder.Enter(membership_));
    if (job_.simulation != nullptr) job_.simulation->JoinAfterFork();
    // A container runtime leaves helpers behind that are nothing to do with the tenant.
    if (!job_.container_runs) prctl(PR_SET_CHILD_SUBREAPER, 1);
    const pid_t self = getpid();
    const auto [gate, commands_end] = Channel::Pair();
    command_ = fork();
    if (command_ < 0) throw Error::FromErrno("cannot start " + job_.words.front());
    if (command_ == 0) Execute(job_, self, commands_end);
    setsid();
    prctl(PR_SET_NAME, "aliquot-keeper");
    [[maybe_unused]] const int moved = chdir("/");
    CloseAllBut(
        {channel_.descriptor(), signals_.get(), gate.descriptor(), commands_end.descriptor()});
    // The command starts only when we are out of its group and `run` is ready for its signals.
    channel_.Send(Report{Report::Kind::kStarted});
    if (channel_.Receive<bool>()) gate.Send(true);
  }

  void Keep() {
    const int status = AwaitCommand();
    const bool stays_on = job_.container_runs ? job_.container_runs() : !AwaitStragglers();
    if (!stays_on) Leave();
    Tell({Report::Kind::kEnded, status, stays_on});
    if (!stays_on) return;
    if (job_.container_runs) AwaitContainer();
    while (wait(nullptr) > 0) continue;
    Leave();
  }

 private:
  int AwaitCommand() {
    for (bool stopped = false;;) {
      signalfd_siginfo ignored{};
      while (read(signals_.get(), &ignored, sizeof ignored) > 0) continue;
      int status = 0;
      for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
        if (child != command_) continue;
        stopped = WIFSTOPPED(status);
        if (WIFCONTINUED(status)) {
          Tell({Report::Kind::kContinued});
        } else if (stopped) {
          channel_.Send(Report{Report::Kind::kStopped, status});
        } else {
          return status;
        }
      }
      AwaitEither(signals_, channel_);
      if (!channel_.IsReady()) continue;
      if (const auto relay = channel_.Receive<Relay>()) {
        if (relay->is_for_run) {
          if (stopped) SignalRun(relay->signal);
        } else if (!relay->went_to_group || getpgid(command_) != group_) {
          kill(command_, relay->signal);
        }
      } else {
        // Whoever killed `run` meant the command.
        kill(command_, SIGKILL);
        waitpid(command_, &status, 0);
        return status;
      }
    }
  }

  // A dying process loses its mounts before it stops being a member.
  void AwaitContainer() {
    while (job_.container_runs()) usleep(kContainerPollMicroseconds);
    membership_ = {};
    for (const Nanos deadline = Now() + kDyingTime; job_.folder.HasMembers() && Now() < deadline;) {
      usleep(kContainerPollMicroseconds);
    }
  }

  // True if no descendant is left.
  static bool AwaitStragglers() {
    for (const Nanos deadline = Now() + kStragglerTime;;) {
      const pid_t child = waitpid(-1, nullptr, WNOHANG);
      if (child < 0) return true;
      if (Now() > deadline) return false;
      if (child == 0) usleep(1000);
    }
  }

  // The signal follows the report, so that `run` never stays stopped while the command is not.
  void Tell(const Report& report) const {
    channel_.Send(report);
    SignalRun(SIGCONT);
  }

  void SignalRun(int signal) const {
    if (getppid() == run_) kill(run_, signal);
  }

  void Leave() {
    membership_ = {};
    job_.folder.RemoveIfStale();
    if (job_.simulation != nullptr) job_.simulation->Leave();
  }

  const Job& job_;
  const pid_t run_;
  const Channel& channel_;
  const pid_t group_ = getpgrp();
  const tenant::Fd signals_ = OpenSignals();
  tenant::Mapping membership_;
  pid_t command_ = -1;
};

}  // namespace

void RunKeeper(const Job& job, pid_t run, const Channel& channel) {
  try {
    Keeper keeper(job, run, channel);
    keeper.Start();
    keeper.Keep();
  } catch (const std::exception& error) {
    Say(error.what());
    channel.Send(Report{Report::Kind::kFailed});
  }
  _exit(0);
}

void AwaitEither(const tenant::Fd& signals, const Channel& channel) {
  pollfd wanted[] = {{signals.get(), POLLIN, 0}, {channel.descriptor(), POLLIN, 0}};
  poll(wanted, std::size(wanted), -1);
}

tenant::Fd OpenSignals() {
  sigset_t all;
  sigfillset(&all);
  tenant::Fd signals(signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals.valid()) throw Error::FromErrno("cannot receive signals");
  return signals;
}

}  // namespace aliquot::cli
