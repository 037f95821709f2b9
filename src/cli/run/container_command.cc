#include "cli/run/container_command.h"

#include <algorithm>

#include "cli/error.h"
#include "cli/paths.h"
#include "program/environment.h"

namespace aliquot::cli {
namespace {

// The flags of a program that take no value. All others do.
struct Switches {
  std::string_view letters;
  std::string_view names;  // With a space on both sides of each.
};

constexpr Switches kSudoSwitches = {
    "AbBEHiknNPsS",
    " askpass background bell preserve-env set-home login reset-timestamp non-interactive "
    "preserve-groups shell stdin "};
constexpr Switches kEnvSwitches = {"iv", " ignore-environment debug "};
constexpr Switches kClientSwitches = {
    "Dhrv",
    " debug debug-full experimental help insecure-registry kube-hide-dupe noout remote "
    "selinux-enabled syslog tls tlsverify transient-store version "};
constexpr Switches kRunSwitches = {
    "diPqt",
    " detach disable-content-trust env-host help http-proxy init insecure-registry interactive "
    "no-healthcheck no-hostname no-hosts oom-kill-disable passwd privileged publish-all quiet "
    "read-only read-only-tmpfs replace rm rmi rootfs sig-proxy tls-verify tty unsetenv-all "
    "use-api-socket "};

struct Flag {
  std::string name;  // Without its dashes.
  std::string value;
};

bool IsOneOf(const std::string& word, std::string_view list) {
  return list.find(" " + word + " ") != std::string_view::npos;
}

class Reader {
 public:
  explicit Reader(const std::vector<std::string>& words) : words_(words) {}

  size_t position() const { return position_; }
  std::string Peek() const { return position_ < words_.size() ? words_[position_] : ""; }
  std::string Take() { return position_ < words_.size() ? words_[position_++] : ""; }

  // Takes flags up to the first word that is none.
  std::vector<Flag> TakeFlags(const Switches& switches) {
    std::vector<Flag> flags;
    while (Peek().size() > 1 && Peek().starts_with('-')) {
      const std::string word = Take();
      if (word == "--") break;
      if (word.starts_with("--")) {
        flags.push_back(LongFlag(word.substr(2), switches));
      } else {
        AddShortFlags(word.substr(1), switches, flags);
      }
    }
    return flags;
  }

 private:
  Flag LongFlag(const std::string& text, const Switches& switches) {
    const size_t equals = text.find('=');
    if (equals != std::string::npos) return {text.substr(0, equals), text.substr(equals + 1)};
    return {text, IsOneOf(text, switches.names) ? "" : Take()};
  }

  void AddShortFlags(std::string letters, const Switches& switches, std::vector<Flag>& flags) {
    while (!letters.empty()) {
      Flag& flag = flags.emplace_back(Flag{letters.substr(0, 1), ""});
      letters.erase(0, 1);
      if (letters.starts_with('=')) {
        flag.value = letters.substr(1);
        return;
      }
      if (switches.letters.find(flag.name) == std::string_view::npos) {
        flag.value = letters.empty() ? Take() : letters;
        return;
      }
    }
  }

  const std::vector<std::string>& words_;
  size_t position_ = 0;
};

// These run their command as it is, after flags, numbers and signal names.
bool SkipPlainWrapper(Reader& reader) {
  if (!IsOneOf(FileNameOf(reader.Peek()),
               " timeout time nice ionice nohup stdbuf taskset setsid ")) {
    return false;
  }
  const auto is_argument = [](const std::string& word) {
    return word.find_first_of("-0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") == 0;
  };
  reader.Take();
  while (is_argument(reader.Peek())) reader.Take();
  return true;
}

// Skips sudo, env and the like, and returns the variables that they set.
std::vector<Flag> SkipWrappers(Reader& reader) {
  std::vector<Flag> variables;
  while (true) {
    if (SkipPlainWrapper(reader)) continue;
    if (!IsOneOf(FileNameOf(reader.Peek()), " sudo env ")) break;
    reader.TakeFlags(FileNameOf(reader.Take()) == "sudo" ? kSudoSwitches : kEnvSwitches);
    for (size_t equals = 0; (equals = reader.Peek().find('=')) != std::string::npos;) {
      const std::string word = reader.Take();
      variables.push_back({word.substr(0, equals), word.substr(equals + 1)});
    }
  }
  return variables;
}

bool MayBeRemote(const std::string& client, const Flag& setting) {
  const auto& [name, value] = setting;
  const bool local = value.empty() || value.starts_with("unix://") || value.starts_with('/');
  if (client == "docker" && IsOneOf(name, " c context DOCKER_CONTEXT ")) {
    return !value.empty() && !IsOneOf(value, " default rootless ");
  }
  if (client == "docker") return IsOneOf(name, " H host DOCKER_HOST ") && !local;
  if (client != "podman") return false;
  if (IsOneOf(name, " r remote ")) return value != "false";
  if (IsOneOf(name, " c connection CONTAINER_CONNECTION ")) return !value.empty();
  return IsOneOf(name, " url CONTAINER_HOST ") && !local;
}

void RefuseRemote(const std::string& client, std::vector<Flag> settings) {
  for (const char* name :
       {"DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST", "CONTAINER_CONNECTION"}) {
    settings.push_back({name, Variable(name)});
  }
  for (const Flag& setting : settings) {
    if (!MayBeRemote(client, setting)) continue;
    throw Error(client + " is set to use a remote daemon (" + setting.name + "=" + setting.value +
                "), but a tenant's files and cards are on this machine. Run aliquot there.");
  }
}

std::optional<std::string> After(const std::string& text, std::string_view marker) {
  const size_t start = text.find(marker);
  if (start == std::string::npos) return std::nullopt;
  return text.substr(start + marker.size());
}

void NoteGpuFlag(const Flag& flag, ContainerCommand& command) {
  std::optional<std::string> list;
  if (flag.name == "gpus") {
    list = After(flag.value, "device=").value_or("");
    list = list->substr(0, list->find('"'));
  } else if ((flag.name == "device" && flag.value.starts_with("/dev/nvidia")) ||
             (flag.name == "runtime" && flag.value.find("nvidia") != std::string::npos)) {
    list = "";
  } else if (flag.name == "device") {
    list = After(flag.value, "nvidia.com/gpu=");
  } else if (IsOneOf(flag.name, " e env ") && flag.value.starts_with("NVIDIA_VISIBLE_DEVICES=")) {
    list = After(flag.value, "=");
  }
  if (!list) return;
  command.has_gpu_flags = true;
  for (const std::string& card : Split(*list, ",")) {
    if (card == "all" || card.find('=') != std::string::npos) break;
    command.named_cards = command.named_cards ? *command.named_cards + "," + card : card;
  }
}

}  // namespace

std::optional<ContainerCommand> ParseContainerCommand(const std::vector<std::string>& words) {
  Reader reader(words);
  std::vector<Flag> settings = SkipWrappers(reader);
  ContainerCommand command;
  command.client = FileNameOf(reader.Take());
  if (IsOneOf(command.client, " docker-compose podman-compose podman-remote ")) {
    throw Error(command.client + " would start containers without their limits. Use " +
                "docker, podman or nerdctl run.");
  }
  if (!IsOneOf(command.client, " docker podman nerdctl ")) return std::nullopt;

  std::string action;
  do {
    std::ranges::copy(reader.TakeFlags(kClientSwitches), std::back_inserter(settings));
    action = reader.Take();
  } while (action == "container");
  if (action != "run") {
    throw Error("\"" + command.client + " " + action + "\" would limit only the client, and no " +
                "container. Only \"" + command.client + " run\" can be given a tenant.");
  }
  RefuseRemote(command.client, settings);

  command.after_run = reader.position();
  for (const Flag& flag : reader.TakeFlags(kRunSwitches)) {
    if (flag.name == "restart" && flag.value != "no") {
      throw Error("--restart cannot work: the tenant ends when the container stops. Have a " +
                  std::string("service manager restart the whole aliquot run instead."));
    }
    NoteGpuFlag(flag, command);
  }
  return command;
}

}  // namespace aliquot::cli
