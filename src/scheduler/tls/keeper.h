// The scheduler's own certificate, which it keeps in a Secret (docs/requesting.md#certificates).
#pragma once

#include "http/credentials.h"
#include "kube/api/client.h"

namespace aliquot::tls {

struct KeeperOptions {
  std::string in_namespace;
  std::string secret;
  std::vector<std::string> names;          // DNS names or IP addresses. At least one.
  std::string webhook_configuration = {};  // Whose caBundles to keep current. May be empty.
  std::chrono::seconds lifetime = std::chrono::days(365);
  kube::api::Log log = {};
};

// Makes the certificate, renews it and sets `credentials` to it, on threads of its own. Any number
// of replicas may do so at once. It needs get, list, watch and patch on the two named objects, and
// create if the Secret may be absent. Thread-safe.
class Keeper {
 public:
  // `client` must outlive it. Throws std::runtime_error if a name is unfit for a certificate.
  Keeper(kube::api::Client& client, std::shared_ptr<http::Credentials> credentials,
         KeeperOptions options);
  ~Keeper();

  // For /readyz: why the API server would not trust this replica. Empty if it would.
  std::string problem() const;

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace aliquot::tls
