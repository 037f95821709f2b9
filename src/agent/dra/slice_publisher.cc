#include "agent/dra/slice_publisher.h"

#include <fmt/core.h>

#include "agent/dra/names.h"
#include "agent/log.h"
#include "core/text.h"
#include "kube/api/error.h"
#include "kube/field.h"
#include "kube/json.h"

namespace aliquot::agent::dra {
namespace {

constexpr Nanos kRetryPeriod = 5 * kSecond;

// Whatever keeps changing the slice is not answered faster than this.
constexpr Nanos kRepairPeriod = kSecond;

std::string SliceNameFor(const std::string& node_name) {
  constexpr size_t kLongestWhole = 200;
  if (node_name.size() > kLongestWhole) return fmt::format("{:016x}-{}", Hash(node_name), kDriver);
  return node_name + "-" + kDriver;
}

// The server adds fields, leaves out empty lists, and writes 1024Mi as 1Gi.
bool Covers(const kube::Field& held, const kube::Field& wanted) {
  if (wanted.is_map()) {
    return std::ranges::all_of(wanted.Entries(), [&](const auto& entry) {
      return Covers(held[entry.first], entry.second);
    });
  }
  if (wanted.is_list()) return std::ranges::equal(held.Items(), wanted.Items(), Covers);
  if (held.Text() == wanted.Text()) return true;
  const auto one = placement::ParseQuantity(held.Text());
  const auto other = placement::ParseQuantity(wanted.Text());
  return one && other && one->value == other->value;
}

// Each claim would get a whole card, whatever it asks for.
bool LacksSharing(const kube::Value& slice) {
  return std::ranges::any_of(
      kube::Field(slice)["spec"]["devices"].Items(),
      [](const kube::Field& device) { return !device["allowMultipleAllocations"].Boolean(); });
}

}  // namespace

SlicePublisher::SlicePublisher(kube::api::Client& client, std::string node_name,
                               std::function<void()> doubt)
    : client_(client),
      node_name_(std::move(node_name)),
      name_(SliceNameFor(node_name_)),
      watcher_(client, kube::api::Path(kSlices),
               [&] {
                 const auto note = [this, doubt = std::move(doubt)](const auto&...) {
                   doubted_ = true;
                   doubt();
                 };
                 return kube::api::WatchHandler{note, note, note};
               }(),
               {.selector = kube::api::Selector::Named(name_), .log = Log}) {}

std::string SlicePublisher::Publish(const std::optional<kube::Value>& devices,
                                    const std::string& node_uid, const kube::api::Call& call) {
  const std::string asked_for = devices ? node_uid + kube::ToJson(*devices) : "";
  const bool is_new = std::exchange(asked_for_, asked_for) != asked_for;
  if (!is_new && (Now() < not_before_ || (!doubted_ && problem_.empty()))) return problem_;
  doubted_ = false;
  problem_.clear();
  try {
    devices ? Store(*devices, node_uid, call) : Remove(call);
  } catch (const kube::api::Error& error) {
    problem_ = fmt::format("cannot publish the ResourceSlice{}: {}",
                           error.not_found() ? ", which needs Kubernetes 1.34" : "", error.what());
  } catch (const std::runtime_error& error) {
    problem_ = error.what();
  }
  not_before_ = Now() + (problem_.empty() ? kRepairPeriod : kRetryPeriod);
  return problem_;
}

kube::Value SlicePublisher::SliceOf(const kube::Value& devices, const std::string& node_uid,
                                    const std::string& version) const {
  using kube::Value;
  const Value owner = Value::Map({{"apiVersion", Value::String("v1")},
                                  {"kind", Value::String("Node")},
                                  {"name", Value::String(node_name_)},
                                  {"uid", Value::String(node_uid)},
                                  {"controller", Value::Boolean(true)}});
  const Value pool = Value::Map({{"name", Value::String(node_name_)},
                                 {"generation", Value::Number(generation_)},
                                 {"resourceSliceCount", Value::Number(1)}});
  return Value::Map({{"apiVersion", Value::String(kSlices.api_version)},
                     {"kind", Value::String("ResourceSlice")},
                     {"metadata", Value::Map({{"name", Value::String(name_)},
                                              {"resourceVersion", Value::String(version)},
                                              {"ownerReferences", Value::List({owner})}})},
                     {"spec", Value::Map({{"driver", Value::String(kDriver)},
                                          {"nodeName", Value::String(node_name_)},
                                          {"pool", pool},
                                          {"devices", devices}})}});
}

void SlicePublisher::Store(const kube::Value& devices, const std::string& node_uid,
                           const kube::api::Call& call) {
  const kube::api::Path all(kSlices);
  const std::optional<kube::Value> held = client_.Find(all / name_, call);
  std::string version;
  if (held) {
    const kube::Field slice(*held);
    version = slice["metadata"]["resourceVersion"].Text();
    generation_ =
        std::max(generation_, slice["spec"]["pool"]["generation"].Integer(0, INT64_MAX - 1));
    const kube::Value wanted = SliceOf(devices, node_uid, version);
    if (Covers(slice, kube::Field(wanted))) return;
  }
  const auto write = [&](const char* dry_run) {
    const kube::Value slice = SliceOf(devices, node_uid, version);
    return held ? client_.Update((all / name_).With("dryRun", dry_run), slice, call)
                : client_.Create(all.With("dryRun", dry_run), slice, call);
  };
  if (LacksSharing(write("All"))) {
    Remove(call);
    throw std::runtime_error(fmt::format(
        "the API server drops the fields that let claims share a card; turn on {} there, in "
        "kube-scheduler and in the kubelet",
        kGate));
  }
  ++generation_;
  write("");
}

void SlicePublisher::Remove(const kube::api::Call& call) {
  const kube::api::Path path = kube::api::Path(kSlices) / name_;
  if (client_.Find(path, call)) client_.Delete(path, "", call);
}

}  // namespace aliquot::agent::dra
