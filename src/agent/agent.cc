#include "agent/agent.h"

#include <sys/signalfd.h>

#include <csignal>
#include <thread>

#include "agent/assembly.h"
#include "agent/log.h"

namespace aliquot::agent {
namespace {

// Readable when the agent is asked to end. Threads that start later inherit the mask.
tenant::Fd CatchEndingSignals() {
  // Whoever reads the log may go away.
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t ending;
  sigemptyset(&ending);
  sigaddset(&ending, SIGTERM);
  sigaddset(&ending, SIGINT);
  // Operators send HAMi's plugin a SIGHUP to restart it. Under nohup it stays ignored.
  struct sigaction hang_up = {};
  sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler != SIG_IGN) sigaddset(&ending, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &ending, nullptr);
  return tenant::Fd(signalfd(-1, &ending, SFD_CLOEXEC));
}

}  // namespace

Status RunAgent(const AgentOptions& options) {
  const tenant::Fd signals = CatchEndingSignals();
  StopSignal stop;
  if (!signals.valid() || !stop.valid()) return Status::SystemError("cannot wait for signals");

  const Assembly assembly(options);
  const auto& components = assembly.components();
  for (const auto& component : components) ALIQUOT_RETURN_IF_ERROR(component->Start());

  std::vector<Status> results(components.size());
  std::vector<std::thread> threads;
  threads.reserve(components.size());
  for (size_t i = 0; i < components.size(); ++i) {
    threads.emplace_back([&, i] {
      results[i] = components[i]->Run(stop);
      stop.Raise();
    });
  }
  pollfd endings[] = {{signals.get(), POLLIN, 0}, {stop.fd(), POLLIN, 0}};
  while (poll(endings, std::size(endings), -1) < 0 && errno == EINTR) {
  }
  if (!stop.Wait(0)) {
    for (const auto& component : components) component->Drain();
  }
  stop.Raise();
  for (std::thread& thread : threads) thread.join();

  for (const Status& result : results) ALIQUOT_RETURN_IF_ERROR(result);
  Log("stopped");
  return {};
}

}  // namespace aliquot::agent
