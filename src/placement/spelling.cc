#include "placement/spelling.h"

#include <numeric>

#include "placement/request.h"

namespace aliquot::placement {
namespace {

constexpr size_t kLongestCompared = 100;
constexpr size_t kMostSlips = 2;
constexpr size_t kMostMisspelt = 10;

// Levenshtein's distance.
size_t Edits(std::string_view from, std::string_view to) {
  const std::string left = Lowercase(from.substr(0, kLongestCompared));
  const std::string right = Lowercase(to.substr(0, kLongestCompared));
  std::vector<size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : left) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == right[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

std::string_view AfterDomain(std::string_view name) { return name.substr(name.find('/') + 1); }

// Empty if `name` is one of `names` itself, or is like none.
std::string MeantBy(std::string_view name, const std::vector<std::string>& names) {
  std::string meant;
  if (std::ranges::count(names, name) > 0) return meant;
  size_t fewest = kMostSlips + 1;
  for (const std::string& known : names) {
    if (name.size() > known.size() + kMostSlips || known.size() > name.size() + kMostSlips)
      continue;
    if (const size_t edits = Edits(name, known); edits < fewest) {
      fewest = edits;
      meant = known;
    }
  }
  return meant;
}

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

std::string ResourceMeantBy(std::string_view name, const Vendor& vendor) {
  if (name.find('/') == std::string_view::npos) return "";
  return MeantBy(name, {vendor.count_resource, vendor.memory_resource, vendor.percentage_resource,
                        vendor.cores_resource, vendor.priority_resource});
}

std::vector<std::string> OwnersAnnotations(const Vendor& vendor) {
  std::vector<std::string> names = {kSwappableKey, "aliquot.io/resize",
                                    "hami.io/node-scheduler-policy", "hami.io/gpu-scheduler-policy",
                                    "hami.io/device-scoring-weights"};
  for (const char* name :
       {"use-gputype", "nouse-gputype", "use-gpuuuid", "nouse-gpuuuid", "vgpu-mode", "numa-bind"}) {
    names.push_back(vendor.annotation_prefix + name);
  }
  return names;
}

std::vector<std::string> MisspeltAnnotations(const StringMap& annotations, const Vendor& vendor) {
  std::vector<std::string> warnings;
  const std::vector<std::string> names = OwnersAnnotations(vendor);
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

}  // namespace aliquot::placement
