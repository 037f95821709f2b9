#include "scheduler/report/counters.h"

#include <bitset>

namespace aliquot::report {
namespace {

using placement::kReasons;
using Outcome = placement::Verdict::Outcome;

constexpr const char* kVerbNames[] = {"filter", "prioritize", "bind", "webhook", "dry_run"};
constexpr const char* kFailureNames[] = {"bad_request", "refused",   "not_ready",      "no_fit",
                                         "conflict",    "api_error", "unknown_outcome"};

// These follow the reasons for which a card is passed over.
constexpr size_t kUnregistered = kReasons;
constexpr size_t kTooFewCards = kReasons + 1;

const char* ReasonName(size_t index) {
  if (index < kReasons) return ToString(static_cast<placement::Reason>(index));
  return index == kUnregistered ? "NodeUnregistered" : "NodeInsufficientDevice";
}

}  // namespace

Counters::Counters() {
  static_assert(std::size(kVerbNames) == kVerbs && std::size(kFailureNames) == kFailures);
  const std::vector<double> bounds = {0.0001, 0.00025, 0.0005, 0.001, 0.002, 0.005, 0.01,
                                      0.025,  0.05,    0.1,    0.25,  1,     5,     30};
  for (size_t verb = 0; verb < kVerbs; ++verb) durations_.emplace_back(bounds);
}

void Counters::Observe(Verb verb, std::chrono::duration<double> took) {
  durations_[static_cast<size_t>(verb)].Observe(took.count());
}

void Counters::Fail(Verb verb, Failure failure) {
  ++failures_[static_cast<size_t>(verb)][static_cast<size_t>(failure)];
}

void Counters::CountReasons(std::span<const placement::Verdict> verdicts) {
  std::bitset<kReasons + 2> met;
  for (const placement::Verdict& verdict : verdicts) {
    if (verdict.outcome == Outcome::kNodeUnregistered) met.set(kUnregistered);
    if (verdict.outcome == Outcome::kTooFewCards) met.set(kTooFewCards);
    for (size_t reason = 0; reason < kReasons; ++reason) {
      if (verdict.counts[reason] > 0) met.set(reason);
    }
  }
  for (size_t reason = 0; reason < met.size(); ++reason) reasons_[reason] += met[reason] ? 1 : 0;
}

void Counters::AddTo(metrics::Page& page) const {
  page.Histogram("aliquot_scheduler_request_duration_seconds", "Time taken to answer a request.");
  for (size_t verb = 0; verb < kVerbs; ++verb) {
    durations_[verb].AddTo(page, {{"verb", kVerbNames[verb]}});
  }
  page.Counter("aliquot_scheduler_failures_total", "Requests that were refused or failed.");
  for (size_t verb = 0; verb < kVerbs; ++verb) {
    for (size_t failure = 0; failure < kFailures; ++failure) {
      page.Add({{"verb", kVerbNames[verb]}, {"reason", kFailureNames[failure]}},
               static_cast<double>(failures_[verb][failure]));
    }
  }
  page.Counter("aliquot_scheduler_unschedulable_total",
               "Attempts in which a pod fitted no node, by each reason that a node gave.");
  for (size_t reason = 0; reason < reasons_.size(); ++reason) {
    page.Add({{"reason", ReasonName(reason)}}, static_cast<double>(reasons_[reason]));
  }
  page.Counter("aliquot_scheduler_wake_ups_total", "Waiting pods woken because room appeared.")
      .Add(static_cast<double>(wake_ups_));
  page.Counter("aliquot_scheduler_preemptions_total",
               "Attempts to evict pods whose room another pod could use.");
  page.Add({{"outcome", "made"}}, static_cast<double>(preemptions_made_));
  page.Add({{"outcome", "blocked"}}, static_cast<double>(preemptions_blocked_));
  page.Counter("aliquot_scheduler_preempted_pods_total", "Pods that were evicted for them.")
      .Add(static_cast<double>(victims_));
  page.Counter("aliquot_scheduler_resizes_total", "Requests to resize a running pod that ended.");
  page.Add({{"outcome", "done"}}, static_cast<double>(resizes_done_));
  page.Add({{"outcome", "refused"}}, static_cast<double>(resizes_refused_));
}

}  // namespace aliquot::report
