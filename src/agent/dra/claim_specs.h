// The CDI spec of each prepared claim, which makes a container a tenant (docs/dra.md).
#pragma once

#include "agent/kubelet/dra_server.h"
#include "agent/plugin/node.h"
#include "agent/store/claim.h"
#include "agent/store/library.h"

namespace aliquot::agent::dra {

// Members throw std::runtime_error.
class ClaimSpecs {
 public:
  ClaimSpecs(const plugin::Node& node, const store::Library& library, std::string spec_dir)
      : node_(node), library_(library), spec_dir_(std::move(spec_dir)) {}

  // Unless it is there as it should be.
  void Write(const store::Claim& claim) const;

  void Remove(const std::string& claim_uid) const;

  // The kubelet's answer, with the names in this spec and in that of the cards.
  std::vector<kubelet::PreparedDevice> DevicesOf(const store::Claim& claim,
                                                 const cdi::Offer& offer) const;

 private:
  const plugin::Node node_;
  const store::Library& library_;
  const std::string spec_dir_;
};

}  // namespace aliquot::agent::dra
