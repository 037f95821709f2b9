#include "kube/api/exec_plugin.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "kube/api/material.h"
#include "kube/api/timestamp.h"
#include "kube/api/waiting.h"
#include "kube/field.h"
#include "kube/json.h"
#include "program/base64.h"
#include "program/environment.h"

namespace aliquot::kube::api {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

std::string Question(const ExecPlugin& plugin, const Config& config, const std::string& authority,
                     bool interactive) {
  std::vector<Member> spec = {{"interactive", Value::Boolean(interactive)}};
  if (plugin.wants_cluster) {
    const std::vector<Value> settings = ParseJson(plugin.cluster_config);
    spec.push_back(
        {"cluster", Value::Map({{"server", Value::String(config.server)},
                                {"tls-server-name", Value::String(config.tls_server_name)},
                                {"insecure-skip-tls-verify", Value::Boolean(config.insecure)},
                                {"certificate-authority-data", Value::String(ToBase64(authority))},
                                {"proxy-url", Value::String(config.proxy_url)},
                                {"config", settings.empty() ? Value{} : settings.front()}})});
  }
  return ToJson(Value::Map({{"apiVersion", Value::String(plugin.api_version)},
                            {"kind", Value::String("ExecCredential")},
                            {"spec", Value::Map(std::move(spec))}}));
}

// Ours, with `added` on top.
std::vector<std::string> Environment(std::map<std::string, std::string> added) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t mark = text.find('=');
    if (mark != std::string_view::npos) added.emplace(text.substr(0, mark), text.substr(mark + 1));
  }
  std::vector<std::string> entries;
  entries.reserve(added.size());
  for (const auto& [name, value] : added) entries.push_back(std::string(name) += "=" + value);
  return entries;
}

// One run. Its output goes to a file in memory, so that a daemon that it leaves behind with that
// descriptor cannot keep us waiting.
class Run {
 public:
  Run() : output_(memfd_create("credentials", MFD_CLOEXEC)) {}
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  ~Run() {
    if (pid_ > 0) {
      kill(pid_, SIGKILL);
      waitpid(pid_, nullptr, 0);
    }
    close(output_);
  }

  // Returns an errno, or 0.
  int Start(const std::vector<std::string>& words, const std::vector<std::string>& variables,
            bool interactive) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, output_, STDOUT_FILENO);
    if (!interactive) posix_spawn_file_actions_addopen(&files, 0, "/dev/null", O_RDONLY, 0);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    const int error = posix_spawnp(&pid_, words.front().c_str(), &files, &attributes,
                                   ExecList(words).data(), ExecList(variables).data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error;
  }

  // Returns what it printed. Throws ConfigError with the end of a sentence about it.
  std::string Finish(steady_clock::time_point deadline, const std::stop_token& stop) {
    int status = 0;
    while (waitpid(pid_, &status, WNOHANG) == 0) {
      Printed();
      if (steady_clock::now() > deadline || !SleepUntil(steady_clock::now() + 10ms, stop)) {
        throw ConfigError("did not finish in time");
      }
    }
    pid_ = 0;
    if (WIFSIGNALED(status))
      throw ConfigError("died of signal " + std::to_string(WTERMSIG(status)));
    if (status != 0) throw ConfigError("exited with status " + std::to_string(WEXITSTATUS(status)));
    std::string text(Printed(), '\0');
    if (pread(output_, text.data(), text.size(), 0) < 0) text.clear();
    return text;
  }

 private:
  size_t Printed() const {
    const auto size = static_cast<size_t>(lseek(output_, 0, SEEK_CUR));
    if (size > kMaxCredentialBytes) throw ConfigError("printed too much");
    return size;
  }

  const int output_;
  pid_t pid_ = 0;
};

Secrets ReadAnswer(const std::string& text, const ExecPlugin& plugin) {
  const Value answer = ParseApiJson(text);
  const Field root(answer);
  if (root["apiVersion"].Text() != plugin.api_version) {
    root["apiVersion"].Fail("must be " + plugin.api_version);
  }
  const Field status = root["status"];
  Secrets secrets{.certificate = status["clientCertificateData"].Text(),
                  .key = status["clientKeyData"].Text(),
                  .token = HeaderValue(status["token"].Text(), "printed a token that")};
  if (secrets.token.empty() && (secrets.certificate.empty() || secrets.key.empty())) {
    status.Fail("has neither a token nor a certificate with its key");
  }
  if (const Field expiry = status["expirationTimestamp"]; expiry.present()) {
    const auto time = ParseTimestamp(expiry.Text());
    if (!time) expiry.Fail("is not an RFC 3339 time");
    secrets.renew_at = *time;
  }
  return secrets;
}

}  // namespace

Secrets RunExecPlugin(const ExecPlugin& plugin, const Config& config, const std::string& authority,
                      steady_clock::time_point deadline, const std::stop_token& stop) {
  const bool interactive = plugin.may_prompt && isatty(STDIN_FILENO) != 0;
  std::vector<std::string> words = plugin.arguments;
  words.insert(words.begin(), plugin.command);
  auto variables = plugin.environment;
  variables["KUBERNETES_EXEC_INFO"] = Question(plugin, config, authority, interactive);

  const std::string subject = "the credential plugin " + plugin.command + " ";
  try {
    Run run;
    if (const int error = run.Start(words, Environment(variables), interactive)) {
      const std::string hint = plugin.install_hint.empty() ? "" : ". " + plugin.install_hint;
      throw ConfigError("cannot be run: " + std::generic_category().message(error) + hint);
    }
    Secrets secrets = ReadAnswer(run.Finish(deadline, stop), plugin);
    secrets.authority = authority;
    return secrets;
  } catch (const NotJson&) {
    throw ConfigError(subject + "did not print JSON");  // A quotation might give a token away.
  } catch (const BadInput& bad) {
    throw ConfigError(subject + "printed a bad ExecCredential: " + bad.what());
  } catch (const ConfigError& error) {
    throw ConfigError(subject + error.what());
  }
}

}  // namespace aliquot::kube::api
