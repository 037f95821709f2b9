// What one container was given, in the form in which the agent keeps it (docs/formats.md).
#pragma once

#include "agent/cards/mig.h"
#include "core/grant.h"
#include "kube/field.h"
#include "placement/booking.h"

namespace aliquot::agent::store {

struct Record {
  std::string name_space;
  std::string pod;
  std::string uid;
  std::string container;
  bool init = false;  // An init container that is no sidecar.

  std::vector<placement::Slice> slices;
  Policy policy = Policy::kBorrow;
  int priority = kDefaultPriority;

  // What its mounts lead to. Later runs of the agent may have other flags.
  std::string library;  // Empty if its limits are not enforced.
  std::string runtime_dir;
  bool broker = false;

  std::vector<cards::MigDevice> devices = {};  // One for each slice, if those are MIG instances.
  bool swappable = false;                      // It was booked as one that may be parked.
  std::string claim_tenant = {};  // Its name, if it is a DRA claim's and so can outlast its pod.

  bool enforced() const { return !library.empty(); }
  TenantName tenant_name() const;

  // What the container sees of a slice: the card, or the MIG device on it.
  const std::string& uuid_inside(size_t slice) const {
    return devices.empty() ? slices[slice].uuid : devices[slice].uuid;
  }

  bool operator==(const Record&) const = default;
};

kube::Value ToValue(const Record& record);
std::string EncodeRecord(const Record& record);

// These throw kube::BadInput, also for another version.
Record ToRecord(const kube::Field& root);
Record DecodeRecord(std::string_view text);

// Throws std::runtime_error if no grant can express it.
Grant GrantOf(const Record& record);

}  // namespace aliquot::agent::store
