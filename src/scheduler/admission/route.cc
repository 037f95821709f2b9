#include "scheduler/admission/route.h"

#include "scheduler/admission/review.h"

namespace aliquot::admission {

http::Route Route(Options options, report::Counters& counters) {
  using report::Failure;
  using report::Verb;
  auto answer = [options = std::move(options), &counters](const http::Request& request) {
    const report::Stopwatch stopwatch(counters, Verb::kWebhook);
    try {
      Answer reviewed = Review(request.body, options);
      if (!reviewed.allowed) counters.Fail(Verb::kWebhook, Failure::kRefused);
      return http::Response::Json(std::move(reviewed.body));
    } catch (const kube::BadInput& error) {
      counters.Fail(Verb::kWebhook, Failure::kBadRequest);
      return http::Response::Text(400, error.what());
    }
  };
  return {"POST", "/webhook", std::move(answer), kMaxReviewBytes};
}

}  // namespace aliquot::admission
