#include "kube/api/config.h"

#include <unistd.h>

#include <cstdlib>

#include "kube/api/material.h"
#include "placement/words.h"
#include "program/environment.h"

namespace aliquot::kube::api {
namespace {

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

}  // namespace

Config LoadConfig(const std::string& kubeconfig, const std::string& context) {
  if (!kubeconfig.empty()) return LoadKubeconfigs({kubeconfig}, context);
  const std::string list = Variable("KUBECONFIG");
  const std::string wanted = list.empty() ? Variable("HOME") + "/.kube/config" : list;
  std::vector<std::string> files;
  for (const std::string_view file : placement::Split(wanted, ':')) {
    if (Exists(std::string(file))) files.emplace_back(file);
  }
  if (!files.empty()) return LoadKubeconfigs(files, context);
  if (context.empty() && !Variable("KUBERNETES_SERVICE_HOST").empty()) return LoadInClusterConfig();
  throw ConfigError("no cluster is configured: " + wanted +
                    " does not exist; give --kubeconfig or set KUBECONFIG");
}

Config LoadInClusterConfig(const std::string& folder) {
  std::string host = Variable("KUBERNETES_SERVICE_HOST");
  const std::string port = Variable("KUBERNETES_SERVICE_PORT");
  if (host.empty() || port.empty()) {
    throw ConfigError("not in a pod: KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT is unset");
  }
  if (!Exists(folder + "/token")) {
    throw ConfigError(folder + "/token does not exist; is automountServiceAccountToken false?");
  }
  if (host.find(':') != std::string::npos) host = "[" + host + "]";
  Config config{.server = "https://" + host + ":" + port};
  config.token.file = folder + "/token";
  config.authority.file = folder + "/ca.crt";
  if (const std::string file = folder + "/namespace"; Exists(file)) {
    config.default_namespace = placement::Trim(ReadSmallFile(file));
  }
  return config;
}

}  // namespace aliquot::kube::api
