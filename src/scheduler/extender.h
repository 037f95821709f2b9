// /filter, /prioritize and the dry run. None of them waits for the API server.
#pragma once

#include <functional>

#include "http/message.h"
#include "scheduler/admission/options.h"
#include "scheduler/protocol.h"
#include "scheduler/state.h"

namespace aliquot::scheduler {

// Thread-safe, as the hooks must be.
class Extender {
 public:
  struct Hooks {
    // Why no pod can be placed here now, or empty. It may wait for a moment to see.
    std::function<std::string()> await_leading;

    // Why the cluster is not known yet, or empty.
    std::function<std::string()> await_synced;

    // A pod finds no node, for reasons that it has not been told yet.
    std::function<void(const PodId&, const std::string& message)> refused;
  };

  // `state` must outlive it.
  Extender(State& state, admission::Options options, Hooks hooks)
      : state_(state), options_(std::move(options)), hooks_(std::move(hooks)) {}

  http::Response Filter(const http::Request& request);
  http::Response Prioritize(const http::Request& request);

 private:
  std::string Place(const Question& question);
  std::string Rehearse(const Question& question);
  Judgement Judge(const std::shared_ptr<const Applicant>& applicant, Names nodes);

  State& state_;
  const admission::Options options_;
  const Hooks hooks_;
  std::mutex large_body_;
};

// ReadApplicant, for a pod that may have skipped the webhook. It throws as that does.
std::shared_ptr<const Applicant> Examine(const kube::Value& pod, const admission::Options& options);

}  // namespace aliquot::scheduler
