#include <filesystem>
#include <list>

#include "kube/api/config.h"
#include "kube/api/material.h"
#include "kube/documents.h"
#include "kube/field.h"
#include "kube/files.h"
#include "kube/json.h"
#include "placement/spelling.h"
#include "program/base64.h"

namespace aliquot::kube::api {
namespace {

using placement::Quoted;

struct File {
  std::string path;
  Value document = {};

  // Runs `read`, and adds the file and the line to what it throws.
  template <typename Read>
  void Reading(const Read& read) const {
    try {
      read();
    } catch (const BadInput& bad) {
      throw ConfigError(Located(path, bad));
    }
  }

  // Paths in a kubeconfig start at its own folder.
  std::string Resolve(const std::string& other) const {
    return other.empty() ? "" : (std::filesystem::absolute(path).parent_path() / other).string();
  }
};

std::string DecodeBase64(const Field& field) {
  std::string text = field.Text();
  std::erase_if(text, [](char letter) { return letter == ' ' || letter == '\n'; });
  std::optional<std::string> bytes = FromBase64(text);
  if (!bytes) field.Fail("is not base64");
  return std::move(*bytes);
}

Material ReadPem(const File& file, const Field& parent, const std::string& key) {
  return {DecodeBase64(parent[key + "-data"]), file.Resolve(parent[key].Text())};
}

// Scalars become text, which is what plugins take.
Value Copy(const Field& field) {
  if (field.is_list()) {
    std::vector<Value> items;
    for (const Field& item : field.Items()) items.push_back(Copy(item));
    return Value::List(items);
  }
  if (!field.is_map()) return field.present() ? Value::String(field.Text()) : Value{};
  std::vector<Member> members;
  for (const auto& [key, entry] : field.Entries()) members.push_back({key, Copy(entry)});
  return Value::Map(std::move(members));
}

// An exec plugin's settings for one cluster, as JSON.
std::string PluginSettings(const Field& cluster) {
  for (const Field& item : cluster["extensions"].Items()) {
    if (item["name"].Text() == "client.authentication.k8s.io/exec" && item["extension"].present()) {
      return ToJson(Copy(item["extension"]));
    }
  }
  return "";
}

void ReadCluster(const File& file, const Field& cluster, Config& config) {
  config.server = cluster["server"].Text();
  if (config.server.empty()) cluster["server"].Fail("is missing");
  config.tls_server_name = cluster["tls-server-name"].Text();
  config.proxy_url = cluster["proxy-url"].Text();
  config.insecure = cluster["insecure-skip-tls-verify"].Boolean();
  config.authority = ReadPem(file, cluster, "certificate-authority");
  if (config.insecure && !config.authority.empty()) {
    cluster["insecure-skip-tls-verify"].Fail("cannot be set beside a certificate authority");
  }
  if (config.exec) config.exec->cluster_config = PluginSettings(cluster);
}

ExecPlugin ReadPlugin(const File& file, const Field& exec) {
  ExecPlugin plugin{exec["apiVersion"].RequiredName(), exec["command"].Text()};
  if (plugin.api_version != "client.authentication.k8s.io/v1" &&
      plugin.api_version != "client.authentication.k8s.io/v1beta1") {
    exec["apiVersion"].Fail("must be client.authentication.k8s.io/v1 or v1beta1");
  }
  if (plugin.command.empty()) exec["command"].Fail("is missing");
  if (plugin.command.find('/') != std::string::npos) plugin.command = file.Resolve(plugin.command);
  plugin.arguments = exec["args"].Texts();
  for (const Field& variable : exec["env"].Items()) {
    plugin.environment[variable["name"].RequiredName()] = variable["value"].Text();
  }
  plugin.install_hint = exec["installHint"].Text();
  plugin.wants_cluster = exec["provideClusterInfo"].Boolean();
  plugin.may_prompt = exec["interactiveMode"].Text() != "Never";
  return plugin;
}

void ReadUser(const File& file, const Field& user, Config& config) {
  config.certificate = ReadPem(file, user, "client-certificate");
  config.key = ReadPem(file, user, "client-key");
  if (!config.certificate.empty() && config.key.empty()) user["client-key"].Fail("is missing");
  config.token.file = file.Resolve(user["tokenFile"].Text());
  if (config.token.file.empty()) config.token.text = user["token"].Text();
  config.as_user = user["as"].Text();
  config.as_groups = user["as-groups"].Texts();
  if (!config.token.empty() || !config.certificate.empty()) return;
  if (user["exec"].present()) {
    config.exec = ReadPlugin(file, user["exec"]);
    return;
  }
  for (const char* key : {"auth-provider", "username"}) {
    if (user[key].present()) user[key].Fail("is not supported; use a token, certificate or exec");
  }
}

// Calls `read` with the first context, cluster or user of that name.
template <typename Read>
void ReadNamed(const std::list<File>& files, const std::string& kind, const std::string& name,
               const Read& read) {
  std::vector<std::string> others;
  for (const File& file : files) {
    bool found = false;
    file.Reading([&] {
      for (const Field& entry : Field(file.document)[kind + "s"].Items()) {
        if (found || others.emplace_back(entry["name"].Text()) != name) continue;
        found = true;
        read(file, entry[kind]);
      }
    });
    if (found) return;
  }
  std::string problem = placement::Join(files, ", ", &File::path) + ": there is no " + kind +
                        " named " + Quoted(name);
  if (const std::vector<std::string_view> names(others.begin(), others.end()); !names.empty()) {
    problem += "; the nearest is " + Quoted(placement::Nearest(name, names));
  }
  throw ConfigError(problem);
}

}  // namespace

Config LoadKubeconfigs(const std::vector<std::string>& paths, const std::string& context) {
  if (paths.empty()) throw ConfigError("no kubeconfig was given");
  std::list<File> files;
  std::string chosen = context;
  for (const std::string& path : paths) {
    File& file = files.emplace_back(File{path});
    file.Reading([&] {
      const std::vector<Value> documents = ParseDocuments(ReadSmallFile(path));
      if (!documents.empty()) file.document = documents.front();
      if (chosen.empty()) chosen = Field(file.document)["current-context"].Text();
    });
  }
  if (chosen.empty()) throw ConfigError(paths.front() + ": current-context is not set");

  Config config;
  std::string cluster;
  std::string user;
  ReadNamed(files, "context", chosen, [&](const File&, const Field& entry) {
    cluster = entry["cluster"].RequiredName();
    user = entry["user"].Text();
    if (const std::string name = entry["namespace"].Text(); !name.empty()) {
      config.default_namespace = name;
    }
  });
  if (!user.empty()) {
    ReadNamed(files, "user", user,
              [&](const File& file, const Field& entry) { ReadUser(file, entry, config); });
  }
  ReadNamed(files, "cluster", cluster,
            [&](const File& file, const Field& entry) { ReadCluster(file, entry, config); });
  return config;
}

}  // namespace aliquot::kube::api
