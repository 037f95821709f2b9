#include "agent/plugin/hami_handshake.h"

#include "agent/log.h"
#include "kube/annotations.h"
#include "kube/field.h"

namespace aliquot::agent::plugin {
namespace {

namespace api = kube::api;
using kube::Member;
using kube::Value;

constexpr int kUnlockAttempts = 5;

api::Call Brief() { return {.timeout = std::chrono::seconds(5), .idempotent = true}; }

Value Patch(Member condition, std::vector<Member> annotations) {
  return Value::Map(
      {{"metadata",
        Value::Map({std::move(condition), {"annotations", Value::Map(std::move(annotations))}})}});
}

void SetPhase(api::Client& client, const NodePod& pod, bool succeeded) {
  std::vector<Member> annotations = {
      {kube::kBindPhaseKey, Value::String(succeeded ? "success" : "failed")}};
  if (succeeded) {
    annotations.push_back(
        {kube::kToAllocateKey, Value::String(std::string(pod.containers.size(), ';'))});
  }
  client.MergePatch(api::Path(api::kPods, pod.name_space) / pod.name,
                    Patch({"uid", Value::String(pod.uid)}, annotations), Brief());
}

// The lock is TIME,NAMESPACE,POD, or from older releases a bare time.
bool IsHeldBy(const std::string& lock, const NodePod& pod) {
  if (lock.find(',') == std::string::npos) return !lock.empty();
  return lock.ends_with("," + pod.name_space + "," + pod.name);
}

void Unlock(api::Client& client, const NodePod& pod) {
  const api::Path path = api::Path(api::kNodes) / pod.constraints.node_name;
  for (int attempt = 1;; ++attempt) {
    const Value node = client.Get(path, Brief());
    const kube::Field metadata = kube::Field(node)["metadata"];
    if (!IsHeldBy(metadata["annotations"][kube::kNodeLockKey].Text(), pod)) return;
    const Member unchanged = {"resourceVersion", Value::String(metadata["resourceVersion"].Text())};
    try {
      client.MergePatch(path, Patch(unchanged, {{kube::kNodeLockKey, Value{}}}), Brief());
      return;
    } catch (const api::Error& error) {
      if (!error.conflict() || attempt == kUnlockAttempts) throw;
    }
  }
}

}  // namespace

void FinishHamiHandshake(api::Client& client, const NodePod& pod, bool succeeded) {
  if (placement::Lookup(pod.annotations, kube::kBindPhaseKey) != "allocating") return;
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (const std::runtime_error& error) {
      Log("cannot answer HAMi's scheduler about " + pod.full_name() + ": " + error.what());
    }
  };
  attempt([&] { SetPhase(client, pod, succeeded); });
  attempt([&] { Unlock(client, pod); });
}

}  // namespace aliquot::agent::plugin
