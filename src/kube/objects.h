// Kubernetes objects, read into the placement model. Each decoder throws BadInput for an object
// that the API server would not have accepted.
#pragma once

#include "kube/field.h"
#include "placement/booking.h"
#include "placement/config.h"

namespace aliquot::kube {

struct Node {
  placement::NodeTraits traits;
  placement::Inventory inventory;

  // The API server accepts any annotation, so a bad one is no error. Without its register the node
  // has no cards, and without its scores no links.
  std::vector<std::string> problems;
};

Node DecodeNode(const Field& object, const placement::Vendor& vendor);

// A Pod, or the template of one. The name and namespace may be empty.
placement::Pod DecodePod(const Field& object);

// What a pod holds. None unless it is bound, has not ended and carries a booking. Throws BadInput
// if that annotation is bad.
std::optional<placement::Booking> DecodeBooking(const placement::Pod& pod,
                                                const placement::Vendor& vendor);

placement::Quota DecodeQuota(const Field& object, const placement::Vendor& vendor);

// A PodDisruptionBudget, as the Eviction API applies it.
struct DisruptionBudget {
  std::string name_space;
  std::optional<placement::LabelSelector> selector;  // None selects no pod.
  int64_t allowed = 0;                               // Evictions, at this moment.
  bool covers_unready = true;                        // If not, such a pod can always be evicted.
};

DisruptionBudget DecodeDisruptionBudget(const Field& object);

// The pods beside which a Pod must run, in whichever namespace.
std::vector<placement::LabelSelector> DecodeRequiredNeighbours(const Field& object);

}  // namespace aliquot::kube
