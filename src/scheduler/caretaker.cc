#include "scheduler/caretaker.h"

#include "scheduler/log.h"
#include "scheduler/node_annotation.h"
#include "scheduler/pause.h"
#include "scheduler/pod_annotations.h"

namespace aliquot::scheduler {
namespace {

namespace api = kube::api;

using namespace std::chrono_literals;

// After a deletion kube-scheduler mostly asks again by itself within this, which saves the write.
constexpr auto kRound = 50ms;

constexpr auto kCallTimeout = 5s;

}  // namespace

Caretaker::Caretaker(State& state, api::Client& client, const Leadership& leadership,
                     const placement::Config& config)
    : state_(state),
      client_(client),
      leadership_(leadership),
      config_(config),
      waker_([this](const std::stop_token& stop) { KeepWaking(stop); }),
      checker_([this](const std::stop_token& stop) { KeepChecking(stop); }),
      greeter_([this](const std::stop_token& stop) { KeepGreeting(stop); }) {}

void Caretaker::KeepWaking(const std::stop_token& stop) {
  while (Pause(stop, kRound)) {
    const bool leading = leadership_.leading();
    for (const auto& [other, books] : state_.shelves) {
      std::unique_lock lock(state_.mutex);
      books->Expire(Now());
      if (!leading) continue;
      const std::vector<PodId> woken = books->Wake(Now());
      lock.unlock();
      for (const PodId& pod : woken) Wake(*books, pod, stop);
    }
  }
}

void Caretaker::Wake(Books& books, const PodId& pod, const std::stop_token& stop) {
  {
    const std::lock_guard lock(state_.mutex);
    if (!books.waiting().contains(pod.uid)) return;
  }
  try {
    AnnotatePod(client_, pod, {WakeUp()}, {.timeout = kCallTimeout, .stop = stop});
    state_.counters.CountWakeUp();
  } catch (const api::Error& error) {
    if (error.not_found() || error.conflict() || stop.stop_requested()) return;
    Log(std::string("cannot wake a pod: ") + error.what());
    if (error.status() / 100 == 4 && error.status() != 429) return;  // Nor would it next time.
    const std::lock_guard lock(state_.mutex);
    books.WakeFailed(pod.uid);
  }
}

void Caretaker::KeepChecking(const std::stop_token& stop) {
  while (Pause(stop, kRound)) {
    for (const State::Shelf& shelf : state_.shelves) {
      std::unique_lock lock(state_.mutex);
      // Few, since a watch that lags behind a burst leaves many claims and needs no more load.
      const std::vector<Books::Check> checks = shelf.books->TakeChecks(Now(), /*most=*/2);
      lock.unlock();
      for (const Books::Check& check : checks) Check(shelf, check, stop);
    }
  }
}

// After a failure the check comes round again.
void Caretaker::Check(const State::Shelf& shelf, const Books::Check& check,
                      const std::stop_token& stop) {
  try {
    const auto object = client_.Find(PathOf(check.pod), {.timeout = kCallTimeout, .stop = stop});
    std::optional<PodView> pod;
    if (object) pod = ObservePod(kube::Field(*object), config_, shelf.other);
    const std::lock_guard lock(state_.mutex);
    shelf.books->Checked(check, pod ? &*pod : nullptr);
  } catch (const std::runtime_error& error) {
    if (!stop.stop_requested()) Log(std::string("cannot check a bind: ") + error.what());
  }
}

void Caretaker::KeepGreeting(const std::stop_token& stop) {
  while (!state_.others().empty() && Pause(stop, 5 * kRound)) {
    if (!leadership_.leading()) continue;
    for (const auto& write : state_.handshakes.TakeDue(std::chrono::system_clock::now())) {
      try {
        AnnotateNode(client_, write.node, write.key, write.value, write.version,
                     {.timeout = kCallTimeout, .stop = stop});
      } catch (const api::Error& error) {
        if (stop.stop_requested()) return;
        if (!error.not_found() && !error.conflict())
          Log(std::string("cannot write a handshake: ") + error.what());
      }
    }
  }
}

}  // namespace aliquot::scheduler
