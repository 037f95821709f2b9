// The admission webhook, as a function from one body to another (docs/requesting.md).
#pragma once

#include "scheduler/admission/options.h"

namespace aliquot::admission {

// The API server takes requests of 3 MiB, and a review may hold two objects.
inline constexpr size_t kMaxReviewBytes = size_t{7} << 20U;

struct Answer {
  std::string body;
  bool allowed;
};

// Answers an AdmissionReview, v1 or v1beta1, with one of the same version that holds a JSON Patch
// or a denial. Throws kube::BadInput, to be sent as a 400, if `body` is no such review.
Answer Review(std::string_view body, const Options& options);

}  // namespace aliquot::admission
