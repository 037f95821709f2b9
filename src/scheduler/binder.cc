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
  if (decision.swappable) annotations.push_back({kube::kBookedSwappableKey, Value::String("true")});
  return annotations;
}

// A lock that cannot be written is no doubt about the Binding, which has not been sent.
void TakeLock(NodeLock& lock) {
  try {
    if (const std::string why = lock.Take(); !why.empty())
      throw BindFailed(Failure::kConflict, why);
  } catch (const api::Error& error) {
    if (!lock.inherited()) lock.Release();
    throw BindFailed(Failure::kApiError, std::string("cannot lock the node: ") + error.what());
  }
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
  const vendors::Protocol* other = options_.vendors.Find(decision->applicant->request.vendor);
  const auto end = [&](BindOutcome outcome) {
    const std::lock_guard lock(state_.mutex);
    state_.BooksOf(other).EndBind(order.pod.uid, decision->ticket, outcome, Now());
  };
  std::vector<kube::Member> annotations;
  std::optional<NodeLock> node_lock;
  try {
    annotations =
        other != nullptr ? Annotate(order, *decision, *other) : Annotations(order, *decision);
    if (other != nullptr) {
      if (const auto& kind = other->entry().lock)
        TakeLock(node_lock.emplace(client_, lock_rules_, *kind, order.node, order.pod));
    }
    // That may have taken long, and a new leader knows nothing of this claim.
    if (node_lock && !leadership_.leading()) {
      if (!node_lock->inherited()) node_lock->Release();
      throw BindFailed(Failure::kNotReady, "this replica is no longer the leader");
    }
  } catch (...) {
    end(BindOutcome::kRefused);
    throw;
  }
  try {
    Post(order, std::move(annotations));
  } catch (const api::Error& error) {
    const BindOutcome outcome = OutcomeOf(error);
    end(outcome);
    // The plugin needs the lock if this attempt or an earlier one may have bound the pod.
    if (node_lock && outcome != BindOutcome::kUnknown && !node_lock->inherited())
      node_lock->Release();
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
    if (applicant) state_.BooksOf(applicant->request.rule).Introduce(applicant, Now());
    for (const auto& [other, books] : state_.shelves) {
      if (!books->Knows(order.pod)) continue;
      state_.hold_ended.notify_all();
      return books->BeginBind(order.pod.uid, order.node);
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

std::vector<kube::Member> Binder::Annotate(const BindOrder& order, const Books::Decision& decision,
                                           const vendors::Protocol& other) {
  std::vector<placement::Card> cards;
  {
    const std::lock_guard lock(state_.mutex);
    if (const auto* node = state_.BooksOf(&other).cluster().FindNode(order.node))
      cards = node->cards();
  }
  const auto now = std::chrono::system_clock::now();
  const Applicant& pod = *decision.applicant;
  placement::StringMap texts = other.Annotate(
      {pod.request, pod.container_names, decision.containers, order.node, cards, now});
  texts[kube::kAssignedNodeKey] = order.node;
  texts[kube::kAssignedTimeKey] = texts[kube::kBindTimeKey] =
      std::to_string(std::chrono::system_clock::to_time_t(now));
  texts[kube::kBindPhaseKey] = "allocating";
  std::vector<kube::Member> annotations;
  annotations.reserve(texts.size());
  for (auto& [key, text] : texts) annotations.push_back({key, Value::String(std::move(text))});
  return annotations;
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
