#include "cli/control/names.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "cli/control/wording.h"
#include "program/printable.h"

namespace aliquot::cli::control {
namespace {

constexpr size_t kMostNamesListed = 12;

std::string PodOf(const tenant::PodTag& tag) {
  return fmt::format("{}/{}", tag.name_space.view(), tag.pod.view());
}

}  // namespace

std::vector<std::string> ResolveTenants(const Path& runtime, std::string_view wanted) {
  if (TakeCensusAround(runtime, wanted).Find(wanted) != nullptr) return {std::string(wanted)};
  const Census census = TakeCensus(runtime);
  std::set<std::string> pods;
  std::multimap<std::string, std::string> by_label;
  for (const auto& [name, seen] : census.tenants) {
    if (!seen.pod) continue;
    const std::string pod = PodOf(*seen.pod);
    if (wanted != seen.pod->pod.view() && wanted != pod && wanted != seen.Label()) continue;
    // An init container that has had its turn is not worth a line, unless it must be resumed.
    const bool done =
        seen.pod->init && seen.records.empty() && seen.grant.state == RunState::kRunning;
    if (done && wanted != seen.Label()) continue;
    pods.insert(pod);
    by_label.emplace(seen.Label(), name);
  }
  if (pods.empty()) throw NoSuchTenant(runtime, wanted);
  if (pods.size() > 1) {
    throw Error(Printable(fmt::format("there is a pod {} in more than one namespace: say {}",
                                      wanted, fmt::join(pods, " or "))));
  }
  std::vector<std::string> names;
  names.reserve(by_label.size());
  for (const auto& [label, name] : by_label) names.push_back(name);
  return names;
}

std::vector<std::string> TenantNames(const Path& runtime) {
  // Other users choose these names, and a shell would put them on the command line unquoted.
  const auto is_plain = [](unsigned char letter) {
    return isalnum(letter) != 0 ||
           std::string_view("._-/").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  std::set<std::string> labels;
  for (const auto& [name, seen] : TakeCensus(runtime).tenants) {
    if (std::ranges::all_of(seen.Label(), is_plain)) labels.insert(seen.Label());
  }
  return {labels.begin(), labels.end()};
}

Error NoSuchTenant(const Path& runtime, std::string_view wanted) {
  std::set<std::string> labels;
  for (const auto& [name, seen] : TakeCensus(runtime).tenants) labels.insert(seen.Label());
  std::string message = fmt::format("there is no tenant \"{}\" in {}", wanted, runtime.view());
  size_t listed = 0;
  for (const std::string& label : labels) {
    if (listed == kMostNamesListed) return Error(message + " and more");
    message += (listed++ == 0 ? ", which has " : ", ") + Printable(label);
  }
  return Error(message);
}

}  // namespace aliquot::cli::control
