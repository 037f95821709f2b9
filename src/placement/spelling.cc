#include "placement/spelling.h"

#include <array>
#include <numeric>

#include "placement/request.h"

namespace aliquot::placement {
namespace {

constexpr size_t kLongestCompared = 100;
constexpr size_t kMostSlips = 2;
constexpr size_t kLongestShortName = 5;  // Two slips make another word of it: Node, Role.
constexpr size_t kMostMisspelt = 10;
constexpr std::string_view kBooleans[] = {"true", "false"};

// Levenshtein's distance, in which to swap two neighbours is one edit.
size_t Edits(std::string_view from, std::string_view to) {
  const std::string left = Lowercase(from.substr(0, kLongestCompared));
  const std::string right = Lowercase(to.substr(0, kLongestCompared));
  std::array<std::array<size_t, kLongestCompared + 1>, 3> rows;  // The last three, in turn.
  std::iota(rows[0].begin(), rows[0].end(), 0);
  for (size_t i = 1; i <= left.size(); ++i) {
    auto& row = rows[i % 3];
    const auto& above = rows[(i - 1) % 3];
    row[0] = i;
    for (size_t j = 1; j <= right.size(); ++j) {
      const size_t replaced = above[j - 1] + (left[i - 1] == right[j - 1] ? 0 : 1);
      row[j] = std::min({replaced, above[j] + 1, row[j - 1] + 1});
      if (i > 1 && j > 1 && left[i - 1] == right[j - 2] && left[i - 2] == right[j - 1]) {
        row[j] = std::min(row[j], rows[(i - 2) % 3][j - 2] + 1);
      }
    }
  }
  return rows[left.size() % 3][right.size()];
}

std::string_view AfterDomain(std::string_view name) { return name.substr(name.find('/') + 1); }

// Our annotations lie under three domains, which are easy to mix up.
std::string UnderAnotherDomain(std::string_view name, const std::vector<std::string>& names) {
  const auto shares_domain = [&](std::string_view known) {
    return name.starts_with(known.substr(0, known.find('/') + 1));
  };
  const auto found = std::ranges::find(names, AfterDomain(name), AfterDomain);
  const bool mixed_up =
      found != names.end() && *found != name && std::ranges::any_of(names, shares_domain);
  return mixed_up ? *found : "";
}

}  // namespace

std::string_view Nearest(std::string_view word, std::span<const std::string_view> names) {
  return std::ranges::min(names, {}, [&](std::string_view name) { return Edits(word, name); });
}

std::string MeantBy(std::string_view name, const std::vector<std::string>& names) {
  std::string meant;
  if (std::ranges::count(names, name) > 0) return meant;
  size_t fewest = SIZE_MAX;
  for (const std::string& known : names) {
    const size_t slips = known.size() <= kLongestShortName ? 1 : kMostSlips;
    if (name.size() > known.size() + slips || known.size() > name.size() + slips) continue;
    if (const size_t edits = Edits(name, known); edits <= slips && edits < fewest) {
      fewest = edits;
      meant = known;
    }
  }
  return meant;
}

std::string NoneOf(std::string_view word, std::span<const std::string_view> valid) {
  const std::string meant = MeantBy(word, {valid.begin(), valid.end()});
  return "must be " + Join(valid.first(valid.size() - 1), ", ") + " or " +
         std::string(valid.back()) + (meant.empty() ? "" : "; did you mean " + meant + "?");
}

std::string ResourceMeantBy(std::string_view name, const Vendor& vendor) {
  if (name.find('/') == std::string_view::npos) return "";
  return MeantBy(name, {vendor.count_resource, vendor.memory_resource, vendor.percentage_resource,
                        vendor.cores_resource, vendor.priority_resource});
}

std::vector<std::string> OwnersAnnotations(const Vendor& vendor) {
  std::vector<std::string> names = {kSwappableKey, "aliquot.io/resize", kNodePolicyKey,
                                    kCardPolicyKey, "hami.io/device-scoring-weights"};
  for (const char* name :
       {"use-gputype", "nouse-gputype", "use-gpuuuid", "nouse-gpuuuid", "vgpu-mode", "numa-bind"}) {
    names.push_back(vendor.annotation_prefix + name);
  }
  return names;
}

std::vector<std::string> MisspeltAnnotations(const StringMap& annotations,
                                             const std::vector<std::string>& names) {
  std::vector<std::string> warnings;
  for (const auto& [key, text] : annotations) {
    std::string meant = UnderAnotherDomain(key, names);
    if (meant.empty()) meant = MeantBy(key, names);
    if (meant.empty()) continue;
    warnings.push_back("the annotation " + Quoted(key) + " has no effect; did you mean " + meant +
                       "?");
    if (warnings.size() == kMostMisspelt) break;
  }
  return warnings;
}

std::vector<std::string> DoubtfulAnnotations(const Pod& pod, const Vendor& vendor) {
  std::vector<std::string> warnings =
      MisspeltAnnotations(pod.annotations, OwnersAnnotations(vendor));
  const auto text_of = [&](const std::string& key) { return Trim(Lookup(pod.annotations, key)); };
  const auto warn = [&](const std::string& key, std::string_view text, const char* counts_as,
                        std::span<const std::string_view> valid) {
    warnings.push_back("in the annotation " + key + ", " + Quoted(text) + " counts as " +
                       counts_as + ", since it " + NoneOf(text, valid));
  };
  if (const auto text = text_of(kNodePolicyKey); !text.empty() && !ParseNodePolicy(text)) {
    warn(kNodePolicyKey, text, "binpack", kNodePolicies);
  }
  const std::vector<std::string> policies = CommaList(text_of(kCardPolicyKey));
  if (const auto bad = std::ranges::find_if_not(policies, IsCardPolicy); bad != policies.end()) {
    warn(kCardPolicyKey, *bad, "no policy", kCardPolicies);
  }
  const std::string numa = vendor.annotation_prefix + "numa-bind";
  if (const auto text = text_of(numa); !text.empty() && !ParseBoolean(text)) {
    warn(numa, text, "false", kBooleans);
  }
  return warnings;
}

}  // namespace aliquot::placement
