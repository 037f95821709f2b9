#include "agent/dra/claim_specs.h"

#include "agent/dra/names.h"
#include "agent/plugin/additions.h"
#include "agent/store/files.h"

namespace aliquot::agent::dra {
namespace {

std::string ClaimKind() { return std::string(kDriver) + "/claim"; }

std::string SpecFileOf(const std::string& claim_uid) {
  return std::string(kDriver) + "-claim-" + claim_uid + ".json";
}

std::vector<std::string> CardsOf(const store::Record& record) {
  std::vector<std::string> uuids;
  std::ranges::transform(record.slices, std::back_inserter(uuids), &placement::Slice::uuid);
  return uuids;
}

cdi::Edits EditsOf(const kubelet::Additions& additions) {
  cdi::Edits edits;
  for (const auto& [name, value] : additions.variables) {
    edits.variables.push_back(std::string(name).append("=").append(value));
  }
  for (const kubelet::Additions::Mount& mount : additions.mounts) {
    (mount.read_only ? edits.mounts : edits.writable)[mount.container_path] = mount.host_path;
  }
  return edits;
}

}  // namespace

void ClaimSpecs::Write(const store::Claim& claim) const {
  cdi::Spec spec = {ClaimKind(), {}, {}};
  for (const auto& [requests, record] : claim.tenants) {
    kubelet::Additions additions;
    additions.variables["NVIDIA_VISIBLE_DEVICES"] = "void";  // The image may ask for all.
    if (record.enforced()) plugin::AddLimits(record, library_, node_.options, additions);
    if (node_.simulation != nullptr) {
      plugin::AddSimulator(node_.simulation->ForContainer(CardsOf(record)), additions);
    }
    spec.devices[record.claim_tenant] = EditsOf(additions);
  }
  cdi::WriteSpec(spec, spec_dir_, SpecFileOf(claim.uid));
}

void ClaimSpecs::Remove(const std::string& claim_uid) const {
  const std::string path = spec_dir_ + "/" + SpecFileOf(claim_uid);
  if (unlink(path.c_str()) != 0 && access(path.c_str(), F_OK) == 0) {
    store::Check(Status::SystemError("cannot remove %s", path.c_str()));
  }
}

std::vector<kubelet::PreparedDevice> ClaimSpecs::DevicesOf(const store::Claim& claim,
                                                           const cdi::Offer& offer) const {
  std::vector<kubelet::PreparedDevice> devices;
  for (const auto& [requests, record] : claim.tenants) {
    std::vector<std::string> names;
    if (node_.cdi != nullptr) names = node_.cdi->NamesFor(CardsOf(record), offer);
    names.push_back(ClaimKind() + "=" + record.claim_tenant);
    for (const store::Share& share : claim.shares) {
      if (!requests.contains(share.request)) continue;
      devices.push_back({share.request, node_.options.node_name, share.device, names});
    }
  }
  return devices;
}

}  // namespace aliquot::agent::dra
