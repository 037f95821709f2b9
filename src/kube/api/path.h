#pragma once

#include <string>
#include <string_view>

namespace aliquot::kube::api {

struct Resource {
  const char* api_version;  // "v1" or GROUP/VERSION.
  const char* plural;
};

inline constexpr Resource kPods{"v1", "pods"};
inline constexpr Resource kNodes{"v1", "nodes"};
inline constexpr Resource kSecrets{"v1", "secrets"};
inline constexpr Resource kConfigMaps{"v1", "configmaps"};
inline constexpr Resource kResourceQuotas{"v1", "resourcequotas"};
inline constexpr Resource kEvents{"v1", "events"};
inline constexpr Resource kLeases{"coordination.k8s.io/v1", "leases"};
inline constexpr Resource kMutatingWebhooks{"admissionregistration.k8s.io/v1",
                                            "mutatingwebhookconfigurations"};

// The path and query of a request, with every part escaped:
//
//   Path(kPods, "team") / "trainer" / "binding"
//   Path(kNodes).With("labelSelector", "gpu=on")
//
// A segment that no object can be named (empty, "." or "..", or with a slash) throws Error.
class Path {
 public:
  // A collection. Without a namespace it is the whole cluster's.
  explicit Path(Resource resource, std::string_view in_namespace = "");

  // Text that is escaped already, such as "/version".
  static Path Raw(std::string_view text);

  Path operator/(std::string_view segment) const;

  // Adds a query parameter, unless `value` is empty.
  Path With(std::string_view name, std::string_view value) const;

  std::string text() const { return query_.empty() ? path_ : path_ + "?" + query_; }

 private:
  Path() = default;

  std::string path_;
  std::string query_;
};

// Which objects of a collection, in Kubernetes' syntax. Empty means all.
struct Selector {
  static Selector Named(std::string_view name) { return Where("metadata.name", name); }
  static Selector Where(std::string_view field, std::string_view value);

  // A pod that ends then leaves a watch, and lists are short on a node with many finished jobs.
  static Selector UnendedPods();
  static Selector UnendedPodsOf(std::string_view node_name);

  std::string labels = {};
  std::string fields = {};
};

}  // namespace aliquot::kube::api
