#include "cli/run/supervisor.h"

#include <sys/signalfd.h>
#include <sys/wait.h>

#include "cli/run/descriptors.h"
#include "cli/run/witness.h"

namespace aliquot::cli {
namespace {

// As if the command had been killed, which it is when the keeper dies.
constexpr Report kKeeperLost = {Report::Kind::kEnded, W_EXITCODE(0, SIGKILL)};

// The stop is made pending before we look for later news, because the keeper's SIGCONT discards a
// pending stop but cannot undo one that is raised after it. SIGSTOP cannot be kept pending, so the
// keeper sends it, once it has passed on any SIGCONT that we relayed before.
void StopLikeCommand(int signal, const Channel& channel) {
  if (signal == SIGSTOP) return channel.Send(Relay{.signal = signal, .is_for_run = true});
  raise(signal);
  if (!channel.IsReady()) return DeliverPending(signal);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  const timespec at_once{};
  sigtimedwait(&only, nullptr, &at_once);
}

Report RelayUntilEnd(pid_t keeper, const Channel& channel, const tenant::Fd& signals) {
  const Witness witness;
  // Whoever reads the command's output must see its end when the command closes it.
  CloseAllBut({channel.descriptor(), signals.get(), witness.descriptor()});
  channel.Send(true);
  for (;;) {
    AwaitEither(signals, channel);
    // Before the signals are read, so that all that came before a report are passed on before it is
    // acted on.
    const bool has_report = channel.IsReady();
    for (signalfd_siginfo got{}; read(signals.get(), &got, sizeof got) > 0;) {
      const auto signal = static_cast<int>(got.ssi_signo);
      const auto sender = static_cast<pid_t>(got.ssi_pid);
      if (sender == keeper || (signal == SIGCHLD && got.ssi_code > 0)) continue;
      channel.Send(Relay{signal, witness.WentToGroup(signal, sender)});
    }
    if (!has_report) continue;
    const Report report = channel.Receive<Report>().value_or(kKeeperLost);
    if (report.kind == Report::Kind::kStopped) {
      StopLikeCommand(WSTOPSIG(report.status), channel);
    } else if (report.kind != Report::Kind::kContinued) {
      return report;
    }
  }
}

void Leave(const Job& job, Membership& membership) {
  membership.Leave();
  if (job.simulation != nullptr) job.simulation->Leave();
}

}  // namespace

void Supervise(const Job& job, Membership& membership) {
  const tenant::Fd signals = OpenSignals();
  auto [channel, keepers_end] = Channel::Pair();
  const pid_t self = getpid();
  const pid_t keeper = fork();
  if (keeper < 0) throw Error::FromErrno("cannot start " + job.words.front());
  if (keeper == 0) RunKeeper(job, self, keepers_end);
  keepers_end = {};

  Report report = channel.Receive<Report>().value_or(kKeeperLost);
  if (report.kind == Report::Kind::kStarted) {
    Leave(job, membership);
    report = RelayUntilEnd(keeper, channel, signals);
  }
  // Collecting the keeper passes the command's processor time on to whoever is timing us.
  if (!report.stays_on) waitpid(keeper, nullptr, 0);
  Leave(job, membership);
  if (report.kind == Report::Kind::kFailed) _exit(kOwnFailure);
  if (WIFSIGNALED(report.status)) DieBy(WTERMSIG(report.status));
  _exit(WEXITSTATUS(report.status));
}

}  // namespace aliquot::cli
