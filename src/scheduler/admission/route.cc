#include "scheduler/admission/route.h"

#include <mutex>

#include "scheduler/admission/review.h"

namespace aliquot::admission {
namespace {

// Anyone in the cluster may send a body, and once parsed it can be fifty times its size. Those
// past this take turns, and ordinary pods never wait for them.
constexpr size_t kLargeBody = size_t{64} << 10U;

}  // namespace

http::Route Route(Options options, report::Counters& counters) {
  using report::Failure;
  using report::Verb;
  auto answer = [options = std::move(options), &counters,
                 large_body = std::make_shared<std::mutex>()](const http::Request& request) {
    const report::Stopwatch stopwatch(counters, Verb::kWebhook);
    std::unique_lock turn(*large_body, std::defer_lock);
    if (request.body.size() > kLargeBody) turn.lock();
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
