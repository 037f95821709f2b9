// /bind: the one place where a pod is given cards.
#pragma once

#include "http/message.h"
#include "scheduler/admission/options.h"
#include "scheduler/leadership.h"
#include "scheduler/node_lock.h"
#include "scheduler/protocol.h"
#include "scheduler/scribe.h"
#include "scheduler/state.h"

namespace aliquot::scheduler {

// Thread-safe. All that it is given must outlive it.
class Binder {
 public:
  Binder(State& state, kube::api::Client& client, const Leadership& leadership, Scribe& scribe,
         const admission::Options& options, const LockRules& lock_rules)
      : state_(state),
        client_(client),
        leadership_(leadership),
        scribe_(scribe),
        options_(options),
        lock_rules_(lock_rules) {}

  http::Response Bind(const http::Request& request);

 private:
  void Carry(const BindOrder& order);
  std::optional<Books::Decision> Decide(const BindOrder& order);
  std::vector<kube::Member> Annotate(const BindOrder& order, const Books::Decision& decision,
                                     const vendors::Protocol& other);
  void Post(const BindOrder& order, std::vector<kube::Member> annotations);

  State& state_;
  kube::api::Client& client_;
  const Leadership& leadership_;
  Scribe& scribe_;
  const admission::Options& options_;
  const LockRules& lock_rules_;
};

}  // namespace aliquot::scheduler
