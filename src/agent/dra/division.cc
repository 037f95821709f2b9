#include "agent/dra/division.h"

#include <fmt/format.h>

#include <filesystem>

#include "tenant/folder.h"

namespace aliquot::agent::dra {
namespace {

std::string NameOf(const ClaimPod& pod, const ClaimPod::Container& container) {
  return pod.name + "/" + container.name;
}

bool Overlap(const Requests& some, const Requests& others) {
  return std::ranges::any_of(some, [&](const std::string& each) { return others.contains(each); });
}

// A runtime replaces a mount at one of our paths with ours, but keeps one below it.
void RequireGrantUncovered(const ClaimPod& pod, const ClaimPod::Container& container) {
  for (const std::string& path : container.mount_paths) {
    if ((std::filesystem::path("/") / path / "").lexically_normal().parent_path() ==
        tenant::kFixedGrantPath) {
      throw std::runtime_error(fmt::format("{} has a mount at {}, which would replace its grant",
                                           NameOf(pod, container), path));
    }
  }
}

void RequireOneClaim(const ClaimPod& pod, const ClaimPod::Container& container,
                     const std::string& claim, const RequestsOfClaim& requests_of) {
  for (const auto& [other, named] : container.uses) {
    if (other == claim || container.Uses(other, requests_of(other)).empty()) continue;
    throw std::runtime_error(
        fmt::format("{} also has cards from the claim {}, and a container can have only one "
                    "grant; put all its requests in one claim",
                    NameOf(pod, container), other));
  }
}

void AddGroup(const Group& added, std::vector<Group>& groups) {
  for (const Group& group : groups) {
    if (group.requests == added.requests) return;
    if (!Overlap(group.requests, added.requests)) continue;
    throw std::runtime_error(fmt::format(
        "{} uses the requests {}, and {} uses {}; containers must use the same ones, or none in "
        "common",
        NameOf(*group.pod, *group.container), fmt::join(group.requests, ", "),
        NameOf(*added.pod, *added.container), fmt::join(added.requests, ", ")));
  }
  groups.push_back(added);
}

std::optional<Group> UserOf(const store::Claim& claim, const Requests& requests,
                            const std::vector<ClaimPod>& pods) {
  for (const ClaimPod& pod : pods) {
    if (!pod.Has(claim.name_space, claim.name)) continue;
    for (const ClaimPod::Container& container : pod.containers) {
      if (!container.Uses(claim.name, requests).empty()) return Group{requests, &pod, &container};
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Group> Divide(const store::Claim& claim, const std::vector<ClaimPod>& pods,
                          const RequestsOfClaim& requests_of) {
  Requests all;
  for (const store::Share& share : claim.shares) all.insert(share.request);
  Group unused = {all};
  std::vector<Group> groups;
  for (const ClaimPod& pod : pods) {
    if (!pod.Has(claim.name_space, claim.name)) continue;
    unused.pod = &pod;
    for (const ClaimPod::Container& container : pod.containers) {
      const Requests used = container.Uses(claim.name, all);
      if (used.empty()) continue;
      RequireGrantUncovered(pod, container);
      RequireOneClaim(pod, container, claim.name, requests_of);
      AddGroup({used, &pod, &container}, groups);
      for (const std::string& request : used) unused.requests.erase(request);
    }
  }
  if (unused.pod == nullptr) throw std::runtime_error("no pod on this node has it");
  // A later pod may name any of these.
  for (const std::string& request : unused.requests) groups.push_back({{request}, unused.pod});
  return groups;
}

void Label(store::Record& record, const Group& group, const std::string& claim_name) {
  record.name_space = group.pod->name_space;
  record.pod = group.pod->name;
  record.uid = group.pod->uid;
  record.init = group.container != nullptr && group.container->init;
  // No container's name has a dot.
  record.container = group.container != nullptr
                         ? group.container->name
                         : claim_name.substr(0, kMaxNameLength) + "." + *group.requests.begin();
}

store::Claim Relabelled(store::Claim claim, const std::vector<ClaimPod>& pods) {
  for (auto& [requests, record] : claim.tenants) {
    std::vector<ClaimPod> named;
    std::ranges::copy_if(pods, std::back_inserter(named),
                         [uid = record.uid](const ClaimPod& pod) { return pod.uid == uid; });
    if (UserOf(claim, requests, named)) continue;
    if (const auto user = UserOf(claim, requests, pods)) Label(record, *user, claim.name);
  }
  return claim;
}

std::string Misfit(const ClaimPod& pod, const ClaimPod::Container& container,
                   const std::vector<store::Claim>& claims) {
  int grants = 0;
  std::string wider;
  for (const store::Claim& claim : claims) {
    if (!pod.Has(claim.name_space, claim.name)) continue;
    for (const store::Claim::Tenant& tenant : claim.tenants) {
      const Requests used = container.Uses(claim.name, tenant.requests);
      if (used.empty()) continue;
      ++grants;
      if (used == tenant.requests) continue;
      wider = fmt::format("{} shares one grant for the requests {} of {}, as the pods before it do",
                          container.name, fmt::join(tenant.requests, ", "), claim.name);
    }
  }
  if (grants < 2) return wider;
  return fmt::format(
      "{} names requests that were prepared as {} grants for other pods, and gets only one of them",
      container.name, grants);
}

}  // namespace aliquot::agent::dra
