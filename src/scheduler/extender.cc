#include "scheduler/extender.h"

#include "scheduler/admission/guard.h"
#include "scheduler/core/dry_run.h"

namespace aliquot::scheduler {
namespace {

using kube::Field;
using report::Failure;
using report::Verb;

// A parsed body is several times its size, so those past this are handled one at a time.
constexpr size_t kLargeBody = size_t{4} << 20U;

// For kube-scheduler's requests only, so that no stranger's connection can keep memory.
thread_local std::vector<std::string> kept_names;

class NotReady : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

void Require(const std::function<std::string()>& await) {
  if (const std::string problem = await(); !problem.empty()) throw NotReady(problem);
}

Judgement AllFit(size_t nodes) {
  Judgement judgement;
  for (size_t node = 0; node < nodes; ++node) judgement.Add({});
  return judgement;
}

PodId IdOf(const kube::Value& pod) {
  const Field metadata = Field(pod, "Pod")["metadata"];
  return {metadata["namespace"].Name(), metadata["name"].Name(), metadata["uid"].RequiredName()};
}

}  // namespace

std::shared_ptr<const Applicant> Examine(const kube::Value& pod,
                                         const admission::Options& options) {
  const Field object(pod);
  auto applicant =
      std::make_shared<const Applicant>(ReadApplicant(object, options.placement, options.vendors));
  if (applicant->request.WantsCards()) admission::CheckConfinement(object, options);
  return applicant;
}

http::Response Extender::Filter(const http::Request& request) {
  const Time start = Now();
  std::unique_lock turn(large_body_, std::defer_lock);
  if (request.body.size() > kLargeBody) turn.lock();
  Verb verb = Verb::kFilter;
  const auto fail = [&](Failure failure, const std::string& error, int status = 200) {
    state_.counters.Fail(verb, failure);
    return http::Response::Json(WriteError(error), status);
  };
  http::Response response;
  try {
    std::vector<std::string> names;
    const Question question = ReadQuestion(request.body, request.trusted() ? kept_names : names);
    if (question.has_nodes()) {
      verb = Verb::kDryRun;
      response = http::Response::Json(Rehearse(question));
    } else if (request.trusted()) {
      response = http::Response::Json(Place(question));
    } else {
      response = fail(Failure::kBadRequest,
                      "only kube-scheduler may filter by NodeNames; send Nodes for a dry run", 403);
    }
  } catch (const kube::BadInput& error) {
    response = fail(Failure::kBadRequest, std::string("bad request: ") + error.what());
  } catch (const placement::Refusal& error) {
    response = fail(Failure::kRefused, error.what());
  } catch (const NotReady& error) {
    response = fail(Failure::kNotReady, error.what());
  }
  state_.counters.Observe(verb, Now() - start);
  return response;
}

std::string Extender::Place(const Question& question) {
  std::shared_ptr<const Applicant> applicant;
  try {
    applicant = Examine(question.pod, options_);
  } catch (const placement::Refusal& error) {
    hooks_.refused(IdOf(question.pod), error.what());
    throw;
  }
  if (!applicant->request.WantsCards()) {
    return WriteFilterAnswer(question, AllFit(question.names.size()));
  }
  IdOf(question.pod);  // Bookings go by the UID.
  Require(hooks_.await_leading);
  return WriteFilterAnswer(question, Judge(applicant, question.names));
}

Judgement Extender::Judge(const std::shared_ptr<const Applicant>& applicant, Names nodes) {
  const PodId& id = applicant->id;
  Books& books = state_.BooksOf(applicant->request.rule);
  std::unique_lock lock(state_.mutex);
  const Time patience = books.Patience(id.uid);
  while (Now() < std::min(patience, books.Patience(id.uid))) {
    state_.hold_ended.wait_until(lock, patience);
  }

  const std::string told = books.waiting().Why(id.uid).gist;
  Judgement judgement = books.Filter(applicant, nodes, Now());
  // A guess must not turn a pod away. The bind that settles it is nearly always on its way.
  const Time limit = Now() + 2 * kHoldTime;
  while (judgement.fitting() == 0 && Now() < limit && books.FitsWithoutHolds(*applicant, nodes)) {
    state_.hold_ended.wait_for(lock, kBindPatience);
    books.Expire(Now());
    judgement = books.Filter(applicant, nodes, Now());
  }
  if (judgement.fitting() > 0) return judgement;

  const std::string summary = judgement.Summary(nodes);
  if (books.IsWatched(id.uid)) {
    state_.mirror.SetWaiting(
        {id.uid, id.name_space, id.name, applicant->request.containers, summary});
  }
  lock.unlock();
  state_.counters.Fail(Verb::kFilter, Failure::kNoFit);
  state_.counters.CountReasons(judgement.verdicts());
  if (judgement.Gist() != told) hooks_.refused(id, summary);
  return judgement;
}

std::string Extender::Rehearse(const Question& question) {
  const auto applicant = Examine(question.pod, options_);
  if (!applicant->request.WantsCards()) {
    return WriteFilterAnswer(question, AllFit(question.names.size()));
  }
  Require(hooks_.await_synced);
  const vendors::Protocol* other = options_.vendors.Find(applicant->request.vendor);
  Judgement judgement;
  for (const Field& object : Field(question.nodes, "Nodes.items").Items()) {
    NodeView node = ObserveNode(object, options_.placement.vendor);
    if (other != nullptr) node = OtherView(node, *other, other->ReadNode(object));
    // Node by node, since anyone may ask and kube-scheduler must not wait for them.
    const std::lock_guard lock(state_.mutex);
    const Books::Viewpoint viewpoint(state_.BooksOf(other), *applicant);
    DryRun(state_.BooksOf(other), applicant->request, node, judgement);
  }
  return WriteFilterAnswer(question, judgement);
}

// Its answer has no place for an error, and kube-scheduler goes on without the scores.
http::Response Extender::Prioritize(const http::Request& request) {
  const report::Stopwatch stopwatch(state_.counters, Verb::kPrioritize);
  const auto fail = [&](Failure failure, const std::string& error, int status) {
    state_.counters.Fail(Verb::kPrioritize, failure);
    return http::Response::Json(WriteError(error), status);
  };
  try {
    const Question question = ReadQuestion(request.body, kept_names);
    const auto applicant = std::make_shared<const Applicant>(
        ReadApplicant(Field(question.pod), options_.placement, options_.vendors));
    std::vector<int> scores(question.names.size());
    if (applicant->request.WantsCards()) {
      IdOf(question.pod);
      Require(hooks_.await_leading);
      const std::lock_guard lock(state_.mutex);
      scores = state_.BooksOf(applicant->request.rule).Prioritize(applicant, question.names, Now());
    }
    return http::Response::Json(WriteScores(question.names, scores));
  } catch (const kube::BadInput& error) {
    return fail(Failure::kBadRequest, std::string("bad request: ") + error.what(), 400);
  } catch (const placement::Refusal& error) {
    return fail(Failure::kRefused, error.what(), 400);
  } catch (const NotReady& error) {
    return fail(Failure::kNotReady, error.what(), 503);
  }
}

}  // namespace aliquot::scheduler
