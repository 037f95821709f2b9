#include "agent/store/record.h"

#include "agent/store/files.h"
#include "core/size.h"
#include "kube/field.h"
#include "kube/json.h"
#include "tenant/pod_tag.h"

namespace aliquot::agent::store {
namespace {

using kube::Field;
using kube::Value;

// The later is written only where it is needed, so that an older agent can read the others.
constexpr int kPlainVersion = 1;
constexpr int kMigVersion = 2;

Value EncodeDevice(const placement::Instance& place, const cards::MigDevice& device) {
  return Value::Map({{"profile", Value::String(place.profile)},
                     {"start", Value::Number(place.span.start)},
                     {"size", Value::Number(place.span.size)},
                     {"uuid", Value::String(device.uuid)},
                     {"gpuInstance", Value::Number(device.gpu_instance)},
                     {"computeInstance", Value::Number(device.compute_instance)}});
}

void DecodeDevices(const Field& list, Record& record) {
  const std::vector<Field> items = list.Items();
  if (items.size() != record.slices.size()) list.Fail("must have an item for each card");
  for (const Field& item : items) {
    const std::string profile = item["profile"].RequiredName();
    const int64_t start = item["start"].Integer(0, placement::kMaxSegments - 1);
    const int64_t size = item["size"].Integer(1, placement::kMaxSegments - start, 1);
    record.slices[record.devices.size()].instance = {
        profile, {static_cast<int>(start), static_cast<int>(size)}};
    record.devices.push_back(
        {item["uuid"].RequiredName(), profile,
         static_cast<unsigned>(item["gpuInstance"].Integer(0, UINT32_MAX)),
         static_cast<unsigned>(item["computeInstance"].Integer(0, UINT32_MAX))});
  }
}

Value EncodeSlice(const placement::Slice& slice) {
  return Value::Map({{"uuid", Value::String(slice.uuid)},
                     {"vendor", Value::String(slice.vendor)},
                     {"memoryMiB", Value::Number(slice.memory)},
                     {"compute", Value::Number(slice.cores)}});
}

placement::Slice DecodeSlice(const Field& item) {
  if (!item["memoryMiB"].present()) item["memoryMiB"].Fail("is missing");
  return {item["uuid"].RequiredName(), item["vendor"].Text(),
          item["memoryMiB"].Integer(1, placement::kMaxAmount), item["compute"].Integer(0, 100)};
}

}  // namespace

TenantName Record::tenant_name() const {
  return claim_tenant.empty() ? tenant::TenantNameOf(uid, container) : TenantName(claim_tenant);
}

Value ToValue(const Record& record) {
  std::vector<Value> cards;
  cards.reserve(record.slices.size());
  for (const placement::Slice& slice : record.slices) cards.push_back(EncodeSlice(slice));
  std::vector<Value> instances;
  for (size_t index = 0; index < record.devices.size(); ++index) {
    const std::optional<placement::Instance>& place = record.slices[index].instance;
    if (place) instances.push_back(EncodeDevice(*place, record.devices[index]));
  }
  std::vector<kube::Member> members = {
      {"version", Value::Number(instances.empty() ? kPlainVersion : kMigVersion)},
      {"namespace", Value::String(record.name_space)},
      {"pod", Value::String(record.pod)},
      {"uid", Value::String(record.uid)},
      {"container", Value::String(record.container)},
      {"init", Value::Boolean(record.init)},
      {"cards", Value::List(cards)},
      {"policy", Value::String(ToString(record.policy))},
      {"priority", Value::Number(record.priority)},
      {"library", Value::String(record.library)},
      {"runtime", Value::String(record.runtime_dir)},
      {"broker", Value::Boolean(record.broker)}};
  if (record.swappable) members.push_back({"swappable", Value::Boolean(true)});
  if (!instances.empty()) members.push_back({"instances", Value::List(instances)});
  return Value::Map(std::move(members));
}

std::string EncodeRecord(const Record& record) { return kube::ToJson(ToValue(record)) + "\n"; }

Record DecodeRecord(std::string_view text) {
  const std::vector<Value> documents = kube::ParseJson(text);
  if (documents.size() != 1) throw kube::BadInput(0, "must hold one document");
  return ToRecord(Field(documents.front()));
}

Record ToRecord(const Field& root) {
  const bool has_instances = root["version"].Text() == std::to_string(kMigVersion);
  if (!has_instances && root["version"].Text() != std::to_string(kPlainVersion)) {
    root["version"].Fail("is not 1 or 2");
  }
  const std::optional<Policy> policy = ParsePolicy(root["policy"].Text());
  if (!policy) root["policy"].Fail("is not a policy");

  Record record;
  record.name_space = root["namespace"].RequiredName();
  record.pod = root["pod"].RequiredName();
  record.uid = root["uid"].RequiredName();
  record.container = root["container"].RequiredName();
  record.init = root["init"].Boolean();
  for (const Field& item : root["cards"].Items()) record.slices.push_back(DecodeSlice(item));
  if (record.slices.empty()) root["cards"].Fail("is empty");
  if (has_instances) DecodeDevices(root["instances"], record);
  record.policy = *policy;
  record.priority = static_cast<int>(root["priority"].Integer(0, kMaxPriority, kDefaultPriority));
  record.library = root["library"].Text();
  record.runtime_dir = root["runtime"].Text();
  if (!record.runtime_dir.starts_with('/')) root["runtime"].Fail("is not an absolute path");
  record.broker = root["broker"].Boolean();
  record.swappable = root["swappable"].Boolean();
  return record;
}

Grant GrantOf(const Record& record) {
  Grant grant;
  grant.name = record.tenant_name();
  grant.policy = record.policy;
  grant.priority = record.priority;
  grant.swappable = record.swappable;
  for (const placement::Slice& slice : record.slices) {
    const std::optional<Uuid> uuid = Uuid::Parse(slice.uuid);
    if (!uuid) throw std::runtime_error(slice.uuid + " is not the UUID of a whole card");
    Check(grant.AddCard({*uuid, CappedProduct(static_cast<uint64_t>(slice.memory), kMiB),
                         static_cast<int>(slice.cores)}));
  }
  return grant;
}

}  // namespace aliquot::agent::store
