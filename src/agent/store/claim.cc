#include "agent/store/claim.h"

#include <fmt/core.h>

#include "kube/json.h"

namespace aliquot::agent::store {
namespace {

constexpr int kClaimVersion = 1;

kube::Value EncodeShare(const Share& share) {
  using kube::Value;
  return Value::Map({{"request", Value::String(share.request)},
                     {"device", Value::String(share.device)},
                     {"id", Value::String(share.id)},
                     {"memoryMiB", Value::Number(share.memory_mib)},
                     {"compute", Value::Number(share.compute)},
                     {"admin", Value::Boolean(share.admin)}});
}

Share DecodeShare(const kube::Field& item) {
  return {item["request"].RequiredName(),
          item["device"].RequiredName(),
          item["id"].Text(),
          item["memoryMiB"].Integer(0, placement::kMaxAmount),
          item["compute"].Integer(0, 100),
          item["admin"].Boolean()};
}

}  // namespace

placement::Load Claim::LoadOn(std::string_view device) const {
  placement::Load load;
  for (const Share& share : shares) {
    if (share.device == device) load += {.memory = share.memory_mib, .cores = share.compute};
  }
  return load;
}

void Claim::AddTenant(std::set<std::string> requests, Record record) {
  record.claim_tenant = TenantPrefixOf(uid) + std::to_string(tenants.size());
  tenants.push_back({std::move(requests), std::move(record)});
}

std::string TenantPrefixOf(std::string_view claim_uid) {
  return fmt::format("{}{:016x}-", kClaimTenantPrefix, Hash(claim_uid));
}

std::string EncodeClaim(const Claim& claim) {
  using kube::Value;
  std::vector<Value> shares;
  std::ranges::transform(claim.shares, std::back_inserter(shares), EncodeShare);
  std::vector<Value> tenants;
  for (const Claim::Tenant& tenant : claim.tenants) {
    std::vector<Value> requests;
    std::ranges::transform(tenant.requests, std::back_inserter(requests), Value::String);
    tenants.push_back(
        Value::Map({{"requests", Value::List(requests)}, {"record", ToValue(tenant.record)}}));
  }
  return kube::ToJson(Value::Map({{"version", Value::Number(kClaimVersion)},
                                  {"namespace", Value::String(claim.name_space)},
                                  {"name", Value::String(claim.name)},
                                  {"uid", Value::String(claim.uid)},
                                  {"shares", Value::List(shares)},
                                  {"tenants", Value::List(tenants)}})) +
         "\n";
}

Claim DecodeClaim(std::string_view text) {
  const std::vector<kube::Value> documents = kube::ParseJson(text);
  if (documents.size() != 1) throw kube::BadInput(0, "must hold one document");
  const kube::Field root(documents.front());
  if (root["version"].Text() != std::to_string(kClaimVersion)) root["version"].Fail("is not 1");
  Claim claim = {root["namespace"].RequiredName(),
                 root["name"].RequiredName(),
                 root["uid"].RequiredName(),
                 {}};
  std::set<std::string> unplaced;
  for (const kube::Field& item : root["shares"].Items()) {
    unplaced.insert(claim.shares.emplace_back(DecodeShare(item)).request);
  }
  for (const kube::Field& item : root["tenants"].Items()) {
    const std::vector<std::string> requests = item["requests"].Texts();
    for (const std::string& request : requests) unplaced.erase(request);
    claim.AddTenant({requests.begin(), requests.end()}, ToRecord(item["record"]));
  }
  if (claim.tenants.empty() || !unplaced.empty()) root["tenants"].Fail("must cover each request");
  return claim;
}

}  // namespace aliquot::agent::store
