// What the books need done as time passes: waking pods, checking claims, and handshakes.
#pragma once

#include <thread>

#include "scheduler/leadership.h"
#include "scheduler/state.h"

namespace aliquot::scheduler {

// Works on threads of its own until it is destroyed. All that it is given must outlive it.
class Caretaker {
 public:
  Caretaker(State& state, kube::api::Client& client, const Leadership& leadership,
            const placement::Config& config);

 private:
  void KeepWaking(const std::stop_token& stop);
  void KeepChecking(const std::stop_token& stop);
  void KeepGreeting(const std::stop_token& stop);
  void Wake(Books& books, const PodId& pod, const std::stop_token& stop);
  void Check(const State::Shelf& shelf, const Books::Check& check, const std::stop_token& stop);

  State& state_;
  kube::api::Client& client_;
  const Leadership& leadership_;
  const placement::Config& config_;
  std::jthread waker_;
  std::jthread checker_;
  std::jthread greeter_;
};

}  // namespace aliquot::scheduler
