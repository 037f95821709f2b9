// The Secret and the webhook configuration. Each write holds only if its object has not changed
// since it was read. Calls throw kube::api::Error.
#pragma once

#include <map>

#include "scheduler/tls/keeper.h"
#include "scheduler/tls/renewal.h"

namespace aliquot::tls {

struct Secret {
  std::string version;  // Empty if there is no such object.
  Stored stored;
};

struct Webhooks {
  std::string version;
  std::map<std::string, std::string> bundles;  // PEM, by the webhook's name.

  bool AllTrust(const std::string& certificate) const;
};

class Store {
 public:
  // `client` and `options` must outlive it.
  Store(kube::api::Client& client, const KeeperOptions& options, const std::stop_token& stop)
      : client_(client), options_(options), call_{.attempts = 1, .stop = stop} {}

  Secret ReadSecret() const;
  void WriteSecret(const Secret& before, const Stored& stored) const;

  // Empty if none is named, or there is no such object.
  Webhooks ReadWebhooks() const;
  void WriteBundle(const Webhooks& before, const std::string& bundle) const;

 private:
  kube::api::Client& client_;
  const KeeperOptions& options_;
  const kube::api::Call call_;
};

}  // namespace aliquot::tls
