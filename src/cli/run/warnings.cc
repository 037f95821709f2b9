#include "cli/run/warnings.h"

#include "cli/error.h"
#include "cli/paths.h"
#include "cli/tenants.h"
#include "core/size.h"

namespace aliquot::cli {
namespace {

// A context takes between this and twice as much, depending on the card.
constexpr uint64_t kSmallestContext = 256 * kMiB;

void Warn(const std::string& message) { Say("warning: " + message); }

std::optional<std::string> NeighbourWithMemoryGrant(const GrantFile& tenant, const Uuid& card) {
  for (const Tenant& other : ListTenants(tenant.paths.runtime)) {
    const CardGrant* granted = other.grant.Find(card);
    if (granted != nullptr && granted->memory_bytes != 0) return other.name;
  }
  return std::nullopt;
}

bool StartsUnlimitedContainer(const std::vector<std::string>& words) {
  // An inner `run` gives its container both tenants, or warns by itself.
  if (words.size() > 1 && FileNameOf(words[0]) == "aliquot" && words[1] == "run") return false;
  std::string line;
  for (const std::string& word : words) line += word + " ";
  return std::ranges::any_of(std::array{"docker", "podman", "nerdctl"}, [&](const char* name) {
    const std::string client = name;
    return line.find(client + " run ") != line.npos ||
           line.find(client + " container run ") != line.npos;
  });
}

}  // namespace

void WarnOfGrant(const GrantFile& tenant) {
  const Grant& grant = tenant.grant;
  const std::string name = grant.name.c_str();
  if (grant.state != RunState::kRunning) {
    Warn(name + " is paused, so the command waits until `aliquot resume " + name + "`");
  }
  if (grant.cards().empty()) return;
  const CardGrant& card = grant.cards().front();
  if (grant.policy == Policy::kDisable && card.compute != 0) {
    Warn(
        "the policy is disable (GPU_CORE_UTILIZATION_POLICY), so the compute share is not "
        "enforced");
  }
  if (card.memory_bytes != 0 && card.memory_bytes < kSmallestContext) {
    Warn(std::string(FormatSize(card.memory_bytes).view()) +
         " is less than a CUDA context takes (a bare number is MiB)");
  }
  if (card.memory_bytes != 0 || !grant.within.empty()) return;
  if (const auto other = NeighbourWithMemoryGrant(tenant, card.uuid)) {
    Warn("without --memory, the command can take memory that is granted to " + *other);
  }
}

void WarnOfCommand(const std::vector<std::string>& words, const std::optional<Outer>& outer) {
  if (StartsUnlimitedContainer(words)) {
    Warn("a container that this command starts is not limited; put the client right after --");
  }
  if (words.size() > 1 && FileNameOf(words[0]) == "env" &&
      (words[1] == "-i" || words[1] == "-" || words[1] == "--ignore-environment")) {
    Warn("env -i drops LD_PRELOAD, so the command is not limited");
  }
  if (outer) return;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (variable.starts_with("CUDA_DEVICE_MEMORY_LIMIT") ||
        variable.starts_with("CUDA_DEVICE_SM_LIMIT")) {
      Warn(std::string(variable.substr(0, variable.find('='))) +
           " is set, and applies too where it is tighter than the grant");
    }
  }
}

}  // namespace aliquot::cli
