#include "scheduler/tls/store.h"

#include <algorithm>

#include "kube/field.h"
#include "kube/json.h"
#include "program/base64.h"

namespace aliquot::tls {
namespace {

namespace api = kube::api;
using kube::Field;
using kube::Value;

constexpr std::pair<const char*, std::string Stored::*> kEntries[] = {
    {"tls.crt", &Stored::certificate},
    {"tls.key", &Stored::key},
    {"next.crt", &Stored::next_certificate},
    {"next.key", &Stored::next_key},
    {"ca.crt", &Stored::bundle}};

kube::Member Metadata(const char* key, const std::string& value) {
  return {"metadata", Value::Map({{key, Value::String(value)}})};
}

}  // namespace

bool Webhooks::AllTrust(const std::string& certificate) const {
  return !certificate.empty() && std::ranges::all_of(bundles, [&](const auto& each) {
    return each.second.find(certificate) != std::string::npos;
  });
}

Secret Store::ReadSecret() const {
  const auto object =
      client_.Find(api::Path(api::kSecrets, options_.in_namespace) / options_.secret, call_);
  Secret secret;
  if (!object) return secret;
  const Field root(*object);
  secret.version = root["metadata"]["resourceVersion"].Text();
  for (const auto& [key, entry] : kEntries) {
    secret.stored.*entry = FromBase64(root["data"][key].Text()).value_or("");
  }
  return secret;
}

void Store::WriteSecret(const Secret& before, const Stored& stored) const {
  const bool exists = !before.version.empty();
  std::vector<kube::Member> entries;
  for (const auto& [key, entry] : kEntries) {
    const std::string& pem = stored.*entry;
    if (!pem.empty()) entries.push_back({key, Value::String(ToBase64(pem))});
    if (pem.empty() && exists) entries.push_back({key, Value{}});
  }
  const kube::Member data = {"data", Value::Map(std::move(entries))};
  const api::Path secrets(api::kSecrets, options_.in_namespace);
  if (exists) {
    client_.MergePatch(secrets / options_.secret,
                       Value::Map({Metadata("resourceVersion", before.version), data}), call_);
  } else {
    client_.Create(secrets, Value::Map({Metadata("name", options_.secret), data}), call_);
  }
}

Webhooks Store::ReadWebhooks() const {
  Webhooks webhooks;
  if (options_.webhook_configuration.empty()) return webhooks;
  const auto object =
      client_.Find(api::Path(api::kMutatingWebhooks) / options_.webhook_configuration, call_);
  if (!object) return webhooks;
  const Field root(*object);
  webhooks.version = root["metadata"]["resourceVersion"].Text();
  for (const Field& each : root["webhooks"].Items()) {
    webhooks.bundles[each["name"].Text()] =
        FromBase64(each["clientConfig"]["caBundle"].Text()).value_or("");
  }
  return webhooks;
}

// A strategic patch finds each webhook by its name, and leaves its other fields to their owner.
void Store::WriteBundle(const Webhooks& before, const std::string& bundle) const {
  const Value config = Value::Map({{"caBundle", Value::String(ToBase64(bundle))}});
  std::vector<Value> webhooks;
  webhooks.reserve(before.bundles.size());
  for (const auto& [name, old] : before.bundles) {
    webhooks.push_back(Value::Map({{"name", Value::String(name)}, {"clientConfig", config}}));
  }
  const Value patch = Value::Map(
      {Metadata("resourceVersion", before.version), {"webhooks", Value::List(webhooks)}});
  client_.Send({"PATCH", api::Path(api::kMutatingWebhooks) / options_.webhook_configuration,
                kube::ToJson(patch), "application/strategic-merge-patch+json"},
               call_);
}

}  // namespace aliquot::tls
