// Where the API server is, and who we are to it. Each loader throws ConfigError.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kube/api/error.h"

namespace aliquot::kube::api {

inline constexpr const char* kServiceAccountFolder =
    "/var/run/secrets/kubernetes.io/serviceaccount";

// Given outright, or in a file, which is read again while a client runs. The text wins.
struct Material {
  std::string text = {};
  std::string file = {};

  bool empty() const { return text.empty() && file.empty(); }
};

// A program that prints credentials.
struct ExecPlugin {
  std::string api_version;
  std::string command;
  std::vector<std::string> arguments = {};
  std::map<std::string, std::string> environment = {};
  std::string install_hint = {};
  bool wants_cluster = false;
  bool may_prompt = false;
  std::string cluster_config = {};  // JSON, or empty.
};

struct Config {
  std::string server;  // A URL.
  std::string default_namespace = "default";
  std::string tls_server_name = {};
  std::string proxy_url = {};
  bool insecure = false;

  Material authority = {};  // PEM, as are the next two. Empty for the system's.
  Material certificate = {};
  Material key = {};
  Material token = {};
  std::optional<ExecPlugin> exec = {};

  std::string as_user = {};
  std::vector<std::string> as_groups = {};
};

// The first of these, as in kubectl: the file `kubeconfig`, the files in $KUBECONFIG,
// ~/.kube/config, and the pod's service account. An empty `context` means the current one.
Config LoadConfig(const std::string& kubeconfig = "", const std::string& context = "");
inline constexpr const char* kKubeconfigHelp =
    "Else $KUBECONFIG or ~/.kube/config, else the pod's account";

// The first file to define a name, or the current context, wins.
Config LoadKubeconfigs(const std::vector<std::string>& files, const std::string& context = "");

Config LoadInClusterConfig(const std::string& folder = kServiceAccountFolder);

}  // namespace aliquot::kube::api
