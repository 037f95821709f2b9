#include "cli/control/json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "cli/control/wording.h"
#include "cli/tenants.h"
#include "program/json.h"
#include "program/printable.h"

namespace aliquot::cli::control {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kVersion = 1;

double Rounded(double value) { return std::round(value * 1000) / 1000; }

// Other users choose some of the strings, which need not be UTF-8.
std::string Dump(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

void AddUse(Json& json, const Use& use) {
  json["memory_used_bytes"] = use.memory();
  for (size_t kind = 0; kind < tenant::kMemoryKinds; ++kind) {
    json["memory_by_kind"][kKindNames[kind]] = use.held[kind];
  }
  json["refusals"] = use.totals.refusals;
  json["compute_used_percent"] = Rounded(use.compute);
  json["borrowed_percent"] = Rounded(use.borrowed);
  json["waiting_percent"] = Rounded(use.waiting);
  json["card_seconds"] = Rounded(use.totals.card_seconds);
  json["borrowed_seconds"] = Rounded(use.totals.borrowed_seconds);
  json["waiting_seconds"] = Rounded(use.totals.waiting_seconds);
}

Json Describe(const ProcessUse& process) {
  Json json;
  json["pid"] = process.pid;
  json["driver_pid"] = NullUnless(process.driver_pid != 0, process.driver_pid);
  json["identity"] = identity::ToString(process.tier);
  AddUse(json, process.use);
  return json;
}

Json Describe(const SliceUse& slice) {
  Json json;
  json["uuid"] = slice.grant.uuid.ToText().c_str();
  json["index"] = NullUnless(slice.card_index.has_value(), slice.card_index.value_or(0));
  json["memory_granted_bytes"] =
      NullUnless(slice.grant.memory_bytes != 0, slice.grant.memory_bytes);
  json["compute_granted_percent"] = NullUnless(slice.grant.compute != 0, slice.grant.compute);
  AddUse(json, slice.use);
  json["processes"] = Json::array();
  for (const ProcessUse& process : slice.processes) json["processes"].push_back(Describe(process));
  return json;
}

Json Describe(const tenant::PodTag& tag) {
  return {{"namespace", tag.name_space.c_str()},
          {"name", tag.pod.c_str()},
          {"uid", tag.uid.c_str()},
          {"container", tag.container.c_str()}};
}

Json Describe(const census::ParkingUse& parking) {
  return {{"has_warden", parking.attended},
          {"obstacle", NullUnless(!parking.obstacle.empty(), Printable(parking.obstacle))},
          {"parkings", parking.parkings},
          {"wakings", parking.wakings},
          {"parking_seconds", parking.parking_seconds},
          {"waking_seconds", parking.waking_seconds}};
}

Json Describe(const TenantUse& tenant) {
  const bool known = tenant.damage.empty();
  Json json;
  json["name"] = tenant.name;
  json["pod"] = tenant.pod ? Describe(*tenant.pod) : Json();
  json["owner"] = UserName(tenant.owner);
  json["uid"] = tenant.owner;
  json["state"] = tenant.StateName();
  json["policy"] = NullUnless(known, ToString(tenant.policy));
  json["priority"] = NullUnless(known, tenant.priority);
  json["within"] = NullUnless(!tenant.within.empty(), tenant.within);
  json["from_environment"] = tenant.from_environment;
  json["damage"] = NullUnless(!known, tenant.damage);
  json["parking"] = tenant.parking ? Describe(*tenant.parking) : Json();
  json["cards"] = Json::array();
  for (const SliceUse& slice : tenant.slices) json["cards"].push_back(Describe(slice));
  return json;
}

Json Describe(const ListedProcess& process) {
  Json json;
  json["pid"] = process.pid;
  json["owner"] = process.facts ? Json(UserName(process.facts->user)) : Json();
  json["command"] = process.facts ? Json(process.facts->command) : Json();
  json["memory_used_bytes"] = NullUnless(process.bytes.has_value(), process.bytes.value_or(0));
  return json;
}

Json Describe(const CardUse& use) {
  Json json;
  json["uuid"] = use.card.uuid.ToText().c_str();
  json["index"] = use.card.index;
  json["name"] = use.card.name;
  json["memory_total_bytes"] = use.card.total_bytes;
  json["memory_used_bytes"] = use.card.used_bytes;
  json["memory_granted_bytes"] = use.memory_granted;
  json["compute_used_percent"] = Rounded(use.compute);
  json["compute_granted_percent"] = use.compute_granted;
  json["unmanaged"] = Json::array();
  for (const ListedProcess& process : use.card.processes) {
    json["unmanaged"].push_back(Describe(process));
  }
  return json;
}

}  // namespace

std::string ToJson(const Usage& usage) {
  Json json;
  json["version"] = kVersion;
  json["interval_seconds"] = Rounded(static_cast<double>(usage.interval) / kSecond);
  json["cards"] = Json::array();
  for (const CardUse& card : usage.cards) json["cards"].push_back(Describe(card));
  json["tenants"] = Json::array();
  for (const TenantUse& tenant : usage.tenants) json["tenants"].push_back(Describe(tenant));
  return Dump(json);
}

std::string ToJson(const Findings& findings) {
  Json json;
  json["version"] = kVersion;
  json["healthy"] = findings.healthy();
  json["checks"] = Json::array();
  for (const Finding& finding : findings.all()) {
    Json& check = json["checks"].emplace_back();
    check["check"] = finding.check;
    check["result"] = ToString(finding.verdict);
    check["detail"] = finding.detail;
    check["remedy"] = NullUnless(!finding.remedy.empty(), finding.remedy);
  }
  return Dump(json);
}

}  // namespace aliquot::cli::control
