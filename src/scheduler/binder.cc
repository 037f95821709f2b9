#include "scheduler/binder.h"

#include "kube/annotations.h"
#include "scheduler/extender.h"
#include "scheduler/pod_path.h"

namespace aliquot::scheduler {
namespace {

namespace api = kube::api;

using kube::Value;
using report::Failure;

class BindFailed : public std::runtime_error {
 public:
  BindFailed(Failure kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  Failure kind() const { return kind_; }

 private:
  Failure kind_;
};

// Our agent needs only the booking. HAMi's device plugin works through a copy of it.
std::vector<kube::Member> Annotations(const BindOrder& order, const Books::Decision& decision) {
  std::vector<placement::ContainerSlices> unserved = decision.containers;
  if (decision.has_agent) unserved.assign(unserved.size(), {});
  const Value now = Value::String(std::to_string(std::time(nullptr)));
  std::vector<kube::Member> annotations = {
      {kube::kAllocatedKey, Value::String(kube::EncodeSlices(decision.containers))},
      {kube::kToAllocateKey, Value::String(kube::EncodeSlices(unserved))},
      {kube::kAssignedNodeKey, Value::String(order.node)},
      {kube::kAssignedTimeKey, now},
      {kube::kBindTimeKey, now},
      {kube::kBindPhaseKey, Value::String(decision.has_agent ? "success" : "allocating")}};
  if (std::string instances = kube::EncodeInstances(decision.containers); !instances.empty()) {
    annotations.push_back({kube::kInstancesKey, Value::String(std::move(instances))});
  }
  return annotations;
}

BindOutcome OutcomeOf(const api::Error& error) {
  if (error.outcome() == api::Error::Outcome::kUnknown) return BindOutcome::kUnknown;
  return error.conflict() ? BindOutcome::kConflict : BindOutcome::kRefused;
}

Failure KindOf(const api::Error& error) {
  if (error.outcome() == api::Error::Outcome::kUnknown) return Failure::kUnknown;
  return error.conflict() || error.not_found() ? Failure::kConflict : Failure::kApiError;
}

}  // namespace

http::Response Binder::Bind(const http::Request& request) {
  const report::Stopwatch stopwatch(state_.counters, report::Verb::kBind);
  std::optional<BindOrder> order;
  const auto fail = [&](Failure kind, const std::string& error) {
    state_.counters.Fail(report::Verb::kBind, kind);
    if (order && kind != Failure::kNotReady) scribe_.Warn(order->pod, "BindingFailed", error);
    return http::Response::Json(WriteError(error));
  };
  try {
    order = ReadBindOrder(request.body);
    Carry(*order);
    return http::Response::Json(WriteError(""));
  } catch (const kube::BadInput& error) {
    return fail(Failure::kBadRequest, std::string("bad request: ") + error.what());
  } catch (const placement::Refusal& error) {
    return fail(Failure::kRefused, error.what());
  } catch (const api::Error& error) {
    return fail(KindOf(error), error.what());
  } catch (const BindFailed& error) {
    return fail(error.kind(), error.what());
  }
}

void Binder::Carry(const BindOrder& order) {
  scribe_.NoteBusy();
  const std::optional<Books::Decision> decision = Decide(order);
  if (!decision) return Post(order, {});
  if (!decision->refusal.empty()) {
    throw BindFailed(decision->conflict ? Failure::kConflict : Failure::kNoFit, decision->refusal);
  }
  const auto end = [&](BindOutcome outcome) {
    const std::lock_guard lock(state_.mutex);
    state_.books.EndBind(order.pod.uid, decision->ticket, outcome, Now());
  };
  try {
    Post(order, Annotations(order, *decision));
  } catch (const api::Error& error) {
    end(OutcomeOf(error));
    throw;
  } catch (...) {
    end(BindOutcome::kUnknown);
    throw;
  }
  end(BindOutcome::kDone);
  scribe_.NoteBound(order.pod, order.node, decision->tally);
}

// None for a pod that wants no cards.
std::optional<Books::Decision> Binder::Decide(const BindOrder& order) {
  std::shared_ptr<const Applicant> applicant;
  for (;;) {
    if (const std::string problem = leadership_.Await(); !problem.empty()) {
      throw BindFailed(Failure::kNotReady, problem);
    }
    std::unique_lock lock(state_.mutex);
    if (applicant) state_.books.Introduce(applicant, Now());
    if (state_.books.Knows(order.pod)) {
      state_.hold_ended.notify_all();
      return state_.books.BeginBind(order.pod.uid, order.node);
    }
    lock.unlock();

    // Another process filtered it.
    applicant = Examine(client_.Get(PathOf(order.pod), {.timeout = kBindTimeout}), options_);
    if (applicant->id.uid != order.pod.uid) {
      throw BindFailed(Failure::kConflict, "another pod has taken the name " + order.pod.path());
    }
    if (!applicant->request.WantsCards()) return std::nullopt;
  }
}

void Binder::Post(const BindOrder& order, std::vector<kube::Member> annotations) {
  const Value binding = Value::Map(
      {{"apiVersion", Value::String("v1")},
       {"kind", Value::String("Binding")},
       {"metadata", Value::Map({{"name", Value::String(order.pod.name)},
                                {"uid", Value::String(order.pod.uid)},
                                {"annotations", Value::Map(std::move(annotations))}})},
       {"target",
        Value::Map({{"kind", Value::String("Node")}, {"name", Value::String(order.node)}})}});
  const std::string timeout = std::to_string(kBindTimeout.count()) + "s";
  client_.Create((PathOf(order.pod) / "binding").With("timeout", timeout), binding,
                 {.timeout = kBindTimeout + std::chrono::seconds(2)});
}

}  // namespace aliquot::scheduler
