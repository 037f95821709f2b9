// What a DRA claim was given, in the form in which the agent keeps it (docs/formats.md).
#pragma once

#include <set>

#include "agent/store/record.h"

namespace aliquot::agent::store {

// What the scheduler allocated to one request on one card.
struct Share {
  std::string request;
  std::string device;
  std::string id;  // New for each allocation.
  int64_t memory_mib = 0;
  int64_t compute = 0;
  bool admin = false;  // It books nothing and has no limit.

  bool operator==(const Share&) const = default;
};

struct Claim {
  // Requests that containers use together. Its record names one of those containers.
  struct Tenant {
    std::set<std::string> requests;
    Record record;

    bool operator==(const Tenant&) const = default;
  };

  std::string name_space;
  std::string name;
  std::string uid;
  std::vector<Share> shares;
  std::vector<Tenant> tenants = {};  // Each request is in one.

  std::string full_name() const { return name_space + "/" + name; }

  placement::Load LoadOn(std::string_view device) const;

  // Gives the record its name in the runtime directory.
  void AddTenant(std::set<std::string> requests, Record record);

  bool operator==(const Claim&) const = default;
};

inline constexpr std::string_view kClaimTenantPrefix = "claim-";

// What the names of that claim's tenants start with.
std::string TenantPrefixOf(std::string_view claim_uid);

std::string EncodeClaim(const Claim& claim);

// Throws kube::BadInput, also for another version.
Claim DecodeClaim(std::string_view text);

}  // namespace aliquot::agent::store
