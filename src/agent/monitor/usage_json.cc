#include "agent/monitor/usage_json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "program/json.h"

namespace aliquot::agent::monitor {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kVersion = 1;

Json Bytes(std::optional<uint64_t> bytes) { return bytes ? Json(*bytes) : Json(); }

double Rounded(double value) { return std::round(value * 100) / 100; }

Json Describe(const CardReport& card) {
  Json json;
  json["uuid"] = card.uuid;
  json["index"] = card.index;
  json["type"] = card.type;
  json["healthy"] = card.healthy;
  json["fault"] = NullUnless(!card.fault.empty(), card.fault);
  json["memory_total_bytes"] = card.memory_total_bytes;
  json["memory_used_bytes"] = Bytes(card.gauges.used_bytes);
  json["memory_granted_bytes"] = card.memory_granted_bytes;
  json["memory_unmanaged_bytes"] = Bytes(card.unmanaged_bytes);
  json["compute_granted_percent"] = card.compute_granted_percent;
  json["compute_used_percent"] = Rounded(card.compute_used_percent);
  return json;
}

Json Describe(const SliceReport& slice) {
  const CardGrant& grant = slice.now.grant;
  Json json;
  json["uuid"] = slice.uuid;
  json["memory_granted_bytes"] = NullUnless(grant.memory_bytes != 0, grant.memory_bytes);
  json["memory_used_bytes"] = slice.memory_bytes();
  json["compute_granted_percent"] = NullUnless(grant.compute != 0, grant.compute);
  json["compute_used_percent"] = Rounded(slice.history.compute_percent);
  json["waiting_percent"] = Rounded(slice.history.waiting_percent);
  json["processes"] = slice.now.processes.size();
  json["unenforced_processes"] = slice.sighting.unenforced_processes;
  return json;
}

Json Describe(const TenantReport& report) {
  const census::TenantUse& tenant = report.tenant;
  const auto& pod = tenant.pod;
  Json json;
  json["name"] = tenant.name;
  json["namespace"] = pod ? Json(pod->name_space.c_str()) : Json();
  json["pod"] = pod ? Json(pod->pod.c_str()) : Json();
  json["uid"] = pod ? Json(pod->uid.c_str()) : Json();
  json["container"] = pod ? Json(pod->container.c_str()) : Json();
  json["state"] = tenant.StateName();
  json["swappable"] = tenant.parking.has_value();
  json["parked"] = tenant.parking && tenant.parking->parked;
  json["pinned"] = tenant.parking && tenant.parking->pinned();
  json["cards"] = Json::array();
  for (const SliceReport& slice : report.slices) json["cards"].push_back(Describe(slice));
  return json;
}

}  // namespace

std::string RenderUsage(const Report& report) {
  Json json;
  json["version"] = kVersion;
  json["node"] = report.node;
  json["window_seconds"] = Rounded(static_cast<double>(report.window) / kSecond);
  json["driver_problem"] = NullUnless(!report.driver_problem.empty(), report.driver_problem);
  json["cards"] = Json::array();
  for (const CardReport& card : report.cards) json["cards"].push_back(Describe(card));
  json["tenants"] = Json::array();
  for (const TenantReport& tenant : report.tenants) json["tenants"].push_back(Describe(tenant));
  return json.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace aliquot::agent::monitor
