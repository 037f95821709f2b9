#include "scheduler/admission/review.h"

#include "kube/json.h"
#include "program/base64.h"
#include "scheduler/admission/decision.h"

namespace aliquot::admission {
namespace {

using kube::Field;
using kube::Value;
using Members = std::vector<kube::Member>;

Decision Decide(const Field& request, const Options& options) {
  const std::string kind = request["kind"]["kind"].Text();
  const std::string operation = request["operation"].Text();
  const std::string part = request["subResource"].Text();
  const bool creates = part.empty() && (operation.empty() || operation == "CREATE");
  if ((!kind.empty() && kind != "Pod") || (!creates && part != "ephemeralcontainers")) return {};

  const Field object = request["object"].AsRoot();
  std::optional<Subject> subject;
  try {
    subject.emplace(object);
  } catch (const kube::BadInput& error) {
    return DecideUnreadable(object, error, options);
  }
  if (subject->pod.name_space.empty()) subject->pod.name_space = request["namespace"].Text();
  return creates ? DecideNewPod(*subject, options)
                 : DecideDebugContainers(*subject, request["oldObject"], options);
}

void AddDecision(const Decision& decision, Members& response) {
  if (!decision.patch.empty()) {
    response.push_back({"patchType", Value::String("JSONPatch")});
    response.push_back({"patch", Value::String(ToBase64(decision.patch.ToJson()))});
  }
  std::vector<Value> warnings;
  warnings.reserve(decision.warnings.size());
  for (const std::string& warning : decision.warnings) warnings.push_back(Value::String(warning));
  if (!warnings.empty()) response.push_back({"warnings", Value::List(warnings)});
}

}  // namespace

Answer Review(std::string_view body, const Options& options) {
  const Value document = kube::ParseApiJson(body);
  if (document.kind != Value::Kind::kMap) {
    throw kube::BadInput(0, "the body must be an AdmissionReview");
  }
  const Field review(document);
  const std::string version = review["apiVersion"].Text();
  if (version != "admission.k8s.io/v1" && version != "admission.k8s.io/v1beta1") {
    review["apiVersion"].Fail("must be admission.k8s.io/v1 or admission.k8s.io/v1beta1");
  }
  const Field request = review["request"];
  Members response = {{"uid", Value::String(request["uid"].RequiredName())}};

  std::string denial;
  try {
    AddDecision(Decide(request, options), response);
  } catch (const placement::Refusal& refusal) {
    denial = refusal.what();
  } catch (const kube::BadInput& error) {
    denial = error.what();
  }
  response.push_back({"allowed", Value::Boolean(denial.empty())});
  if (!denial.empty()) {
    response.push_back({"status", Value::Map({{"code", Value::Number(403)},
                                              {"reason", Value::String("Forbidden")},
                                              {"message", Value::String(denial)}})});
  }
  return {kube::ToJson(Value::Map({{"apiVersion", Value::String(version)},
                                   {"kind", Value::String("AdmissionReview")},
                                   {"response", Value::Map(std::move(response))}})),
          denial.empty()};
}

}  // namespace aliquot::admission
