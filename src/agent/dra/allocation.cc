#include "agent/dra/allocation.h"

#include <fmt/core.h>

#include "agent/dra/names.h"
#include "core/size.h"

namespace aliquot::agent::dra {
namespace {

constexpr const char* kParametersVersion = "gpu.aliquot.io/v1";
constexpr const char* kParametersKind = "SliceParameters";

kube::Field AllocatedIn(const kube::Value& claim) {
  return kube::Field(claim)["status"]["allocation"]["devices"];
}

std::vector<kube::Field> OurResults(const kube::Value& claim) {
  std::vector<kube::Field> results = AllocatedIn(claim)["results"].Items();
  std::erase_if(results, [](const kube::Field& each) { return each["driver"].Text() != kDriver; });
  return results;
}

// Of firstAvailable, a result names REQUEST/CHOICE. Containers name only the request.
std::string RequestOf(const kube::Field& result) {
  const std::string name = result["request"].RequiredName();
  return name.substr(0, name.find('/'));
}

void ReadAmounts(const kube::Field& consumed, store::Share& share) {
  if (!consumed[kMemory].present()) {
    throw std::runtime_error(fmt::format(
        "the request {} was allocated no amounts; kube-scheduler needs {}", share.request, kGate));
  }
  const int64_t bytes = consumed[kMemory].Quantity().value;
  // To the library, no memory would mean no limit.
  if (bytes <= 0) consumed[kMemory].Fail("must be more than 0");
  share.memory_mib = std::min((bytes - 1) / static_cast<int64_t>(kMiB) + 1, placement::kMaxAmount);
  share.compute = consumed[kCores].present() ? consumed[kCores].Quantity().value : 0;
  if (share.compute < 0 || share.compute > 100) consumed[kCores].Fail("must be from 0 to 100");
}

bool AppliesTo(const kube::Field& config, const kube::Value& claim, const std::string& request) {
  const std::vector<std::string> names = config["requests"].Texts();
  const auto is_chosen = [&](const kube::Field& result) {
    return RequestOf(result) == request && std::ranges::count(names, result["request"].Text()) != 0;
  };
  return names.empty() || std::ranges::count(names, request) != 0 ||
         std::ranges::any_of(OurResults(claim), is_chosen);
}

struct Wishes {
  std::optional<Policy> policy;
  int priority = kDefaultPriority;
};

void ReadParameters(const kube::Field& parameters, Wishes& wishes) {
  for (const auto& [key, value] : parameters.AsRoot().Entries()) {
    if (key == "priority") {
      wishes.priority = static_cast<int>(value.Integer(0, kMaxPriority, wishes.priority));
    } else if (key == "policy") {
      wishes.policy = ParsePolicy(value.Text());
      if (!wishes.policy) value.Fail("must be force, borrow or disable");
    } else if (key == "apiVersion" || key == "kind") {
      const std::string expected = key == "kind" ? kParametersKind : kParametersVersion;
      if (value.Text() != expected) value.Fail("must be " + expected);
    } else {
      value.Fail("is unknown; use priority or policy");
    }
  }
}

void AddWishes(const kube::Value& claim, const std::string& request, bool of_class,
               Wishes& wishes) {
  for (const kube::Field& config : AllocatedIn(claim)["config"].Items()) {
    if (config["opaque"]["driver"].Text() != kDriver || !AppliesTo(config, claim, request) ||
        (config["source"].Text() == "FromClass") != of_class) {
      continue;
    }
    try {
      ReadParameters(config["opaque"]["parameters"], wishes);
    } catch (const kube::BadInput& error) {
      throw std::runtime_error(fmt::format("in the parameters of {}, {}",
                                           of_class ? "its class" : "the claim", error.what()));
    }
  }
}

}  // namespace

std::set<std::string> OurRequests(const kube::Value& claim) {
  std::set<std::string> requests;
  for (const kube::Field& result : OurResults(claim)) requests.insert(RequestOf(result));
  return requests;
}

std::vector<store::Share> SharesOf(const kube::Value& claim, const std::string& node_name) {
  std::vector<store::Share> shares;
  for (const kube::Field& result : OurResults(claim)) {
    if (result["pool"].Text() != node_name) {
      throw std::runtime_error("it is allocated on another node, " + result["pool"].Text());
    }
    store::Share share = {.request = RequestOf(result),
                          .device = result["device"].RequiredName(),
                          .id = result["shareID"].Text(),
                          .admin = result["adminAccess"].Boolean()};
    if (!share.admin) ReadAmounts(result["consumedCapacity"], share);
    shares.push_back(std::move(share));
  }
  if (shares.empty()) throw std::runtime_error(fmt::format("it has no device of {}", kDriver));
  return shares;
}

Terms TermsOf(const kube::Value& claim, const std::string& request,
              const plugin::Options& options) {
  Wishes of_class;
  AddWishes(claim, request, true, of_class);
  Wishes wishes = of_class;
  AddWishes(claim, request, false, wishes);

  const Policy usual = of_class.policy.value_or(options.settings.core_policy);
  const Policy policy = wishes.policy.value_or(usual);
  const bool looser = policy != usual && policy != Policy::kForce && usual != Policy::kDisable;
  if (looser && !options.allow_disable_control) {
    throw std::runtime_error(
        fmt::format("it asks for the policy {}, which is looser than the administrator's, {}",
                    ToString(policy), ToString(usual)));
  }
  return {policy, wishes.priority};
}

}  // namespace aliquot::agent::dra
