// Tells people what the driver sees, each thing once: in the log, and in events.
#pragma once

#include "agent/dra/claim_pod.h"
#include "agent/dra/offer.h"
#include "agent/store/claim.h"
#include "kube/api/events.h"

namespace aliquot::agent::dra {

// For one thread.
class Reporter {
 public:
  Reporter(kube::api::Client& client, const std::string& node_name);

  void OfCards(const cards::Snapshot& cards, const Reasons& withheld);
  void OfPods(const std::vector<ClaimPod>& pods, const std::vector<store::Claim>& claims);

  // Why the ResourceSlice is not as it should be, or nothing.
  void OfSlice(const std::string& problem);

 private:
  void RecordForNode(bool warning, const char* reason, const std::string& message);

  const std::string node_name_;
  kube::api::EventRecorder events_;
  cards::Snapshot cards_;
  Reasons withheld_;
  std::set<std::string> misfits_;
  std::string slice_problem_;
};

}  // namespace aliquot::agent::dra
