#include "scheduler/protocol.h"

#include <boost/json/monotonic_resource.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "kube/json.h"

namespace aliquot::scheduler {
namespace {

namespace json = boost::json;

using kube::BadInput;
using kube::Field;
using kube::Value;

Value ReadObject(std::string_view body) {
  const std::vector<Value> documents = kube::ParseJson(body);
  if (documents.size() != 1 || documents[0].kind != Value::Kind::kMap) {
    throw BadInput(0, "the body must be one JSON object");
  }
  return documents[0];
}

Value Part(const Value& object, std::string_view key) {
  const std::string wanted = placement::Lowercase(key);
  for (const kube::Member& member : object.members()) {
    if (member.key.size() == key.size() && placement::Lowercase(member.key) == wanted) {
      return member.value;
    }
  }
  return {};
}

std::string RequiredName(const Value& object, const char* key) {
  const Value name = Part(object, key);
  return Field(name, key).RequiredName();
}

std::string WriteNodes(const Question& question, const Judgement& judgement) {
  std::vector<Value> fitting;
  std::vector<kube::Member> failed;
  for (size_t node = 0; node < judgement.size(); ++node) {
    if (judgement.fits(node)) {
      fitting.push_back(question.nodes.members()[node].value);
    } else {
      failed.push_back({question.names[node], Value::String(judgement.text(node))});
    }
  }
  return kube::ToJson(Value::Map({{"Nodes", Value::Map({{"items", Value::List(fitting)}})},
                                  {"NodeNames", {}},
                                  {"FailedNodes", Value::Map(std::move(failed))},
                                  {"FailedAndUnresolvableNodes", {}},
                                  {"Error", Value::String("")}}));
}

}  // namespace

Question ReadQuestion(std::string_view body) {
  const Value object = ReadObject(body);
  Question question;
  question.pod = Part(object, "Pod");
  if (question.pod.kind != Value::Kind::kMap) throw BadInput(0, "Pod: must be an object");
  const Value list = Part(object, "Nodes");
  if (!Field(list, "Nodes").present()) {
    const Value names = Part(object, "NodeNames");
    question.names = Field(names, "NodeNames").Texts();
    return question;
  }
  for (const Field& node : Field(list, "Nodes")["items"].Items()) {
    question.names.push_back(node["metadata"]["name"].RequiredName());
  }
  question.nodes = question.names.empty() ? Value::List({}) : Part(list, "items");
  return question;
}

BindOrder ReadBindOrder(std::string_view body) {
  const Value object = ReadObject(body);
  return {{RequiredName(object, "PodNamespace"), RequiredName(object, "PodName"),
           RequiredName(object, "PodUID")},
          RequiredName(object, "Node")};
}

// These two name every node for every pod, so they are built in one arena.
std::string WriteFilterAnswer(const Question& question, const Judgement& judgement) {
  if (question.has_nodes()) return WriteNodes(question, judgement);
  json::monotonic_resource arena;
  json::array fitting(&arena);
  json::object failed(judgement.size() - judgement.fitting(), &arena);
  fitting.reserve(judgement.fitting());
  for (size_t node = 0; node < judgement.size(); ++node) {
    const std::string_view name = question.names[node];
    if (judgement.fits(node)) {
      fitting.emplace_back(name);
    } else {
      failed.emplace(name, std::string_view(judgement.text(node)));
    }
  }
  json::object answer(&arena);
  answer["Nodes"] = nullptr;
  answer["NodeNames"] = std::move(fitting);
  answer["FailedNodes"] = std::move(failed);
  answer["FailedAndUnresolvableNodes"] = nullptr;
  answer["Error"] = "";
  return json::serialize(answer);
}

std::string WriteScores(Names nodes, std::span<const int> scores) {
  json::monotonic_resource arena;
  json::array answer(&arena);
  answer.reserve(nodes.size());
  for (size_t node = 0; node < nodes.size(); ++node) {
    json::object& item = answer.emplace_back(json::object(2, &arena)).get_object();
    item.emplace("Host", std::string_view(nodes[node]));
    item.emplace("Score", scores[node]);
  }
  return json::serialize(answer);
}

std::string WriteError(const std::string& error) {
  return kube::ToJson(Value::Map({{"Error", Value::String(error)}}));
}

}  // namespace aliquot::scheduler
