// Why a pod is where it is (docs/status.md).
#pragma once

#include "kubectl/remedy.h"
#include "kubectl/survey.h"

namespace aliquot::kubectl {

struct Explanation {
  struct Node {
    std::string name;
    bool open = true;         // Only its cards can keep the pod away.
    bool cards_fit = false;   // Whether or not it is open.
    std::string reason = {};  // Empty if the pod fits.
    std::optional<Remedy> remedy = {};
  };

  struct Option {
    Remedy remedy;
    std::string node;
  };

  struct QuotaLeft {
    std::string name;
    placement::Allowance left;
  };

  struct Resize {
    std::string state;    // "asked", or the status's.
    std::string summary;  // A sentence.
  };

  placement::Pod pod;
  placement::Vendor vendor;
  std::string state = {};    // One word.
  std::string summary = {};  // Follows the pod's name in a sentence.
  std::string scheduler_message = {};
  std::optional<placement::Request> request = {};
  std::optional<placement::Booking> booking = {};
  std::string reserved_on = {};       // The node on which it has had pods evicted.
  std::optional<Resize> resize = {};  // The latest.
  std::vector<Node> nodes = {};       // The nearest to fitting first.
  std::vector<Option> options = {};   // The smallest first, each with other fields.
  std::vector<QuotaLeft> quotas = {};
  std::vector<std::string> notes = {};
};

// What the Pod `object` shows by itself. The state is empty if it waits for our scheduler with a
// sound request. Throws kube::BadInput.
Explanation ExplainPod(const kube::Field& object, const Installation& installation);

// Completes an explanation whose state is empty. It books in `survey` the room that is kept from
// the pod for others.
void ExplainPlacement(Survey& survey, const placement::Config& config, Explanation& why);

std::string ToText(const Explanation& why);
std::string ToJson(const Explanation& why);

}  // namespace aliquot::kubectl
