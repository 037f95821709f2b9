// The commands that act on the process itself.
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <stdexcept>

#include "programs/puppet/command.h"

namespace puppet {
namespace {

Reply Failure() { return {static_cast<unsigned>(errno)}; }

void Redirect(int descriptor, const std::string& path, int flags) {
  const int opened = open(path.c_str(), flags);
  if (opened < 0 || dup2(opened, descriptor) < 0) _exit(1);
  close(opened);
}

}  // namespace

Reply Fork(Words words) {
  const std::string& output = Word(words, 1);
  const pid_t child = fork();
  if (child < 0) return Failure();
  if (child > 0) return {0, {static_cast<uint64_t>(child)}};
  Redirect(STDIN_FILENO, words[0], O_RDONLY);
  Redirect(STDOUT_FILENO, output, O_WRONLY);
  Serve();
}

Reply Crowd(Words words) {
  const uint64_t count = At(words, 0);
  unsigned status = 0;
  uint64_t succeeded = 0;
  while (succeeded < count && status == 0) {
    int ends[2];
    const pid_t child = pipe(ends) == 0 ? fork() : -1;
    if (child < 0) return Failure();
    if (child == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      status = Run(words.subspan(1)).status;
      if (write(ends[1], &status, sizeof status) < 0 || status != 0) _exit(1);
      for (;;) pause();
    }
    close(ends[1]);
    const bool answered = read(ends[0], &status, sizeof status) == sizeof status;
    close(ends[0]);
    if (!answered) throw std::runtime_error("a child died");
    if (status == 0) ++succeeded;
  }
  return {status, {succeeded}};
}

Reply Exec(Words) {
  execl("/proc/self/exe", "puppet", "pid", nullptr);
  return Failure();
}

Reply Exit(Words) { exit(0); }

Reply AtExit(Words words) {
  static std::vector<std::string> command;
  static const int registered = atexit([] {
    if (!command.empty()) _exit(Run(command).status == 0 ? 10 : 11);
  });
  command.assign(words.begin(), words.end());
  return {static_cast<unsigned>(registered)};
}

Reply CloseDescriptors(Words) { return close_range(3, ~0U, 0) == 0 ? Reply() : Failure(); }

}  // namespace puppet
