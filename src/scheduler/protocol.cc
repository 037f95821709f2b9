#include "scheduler/protocol.h"

#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "kube/json.h"

namespace aliquot::scheduler {
namespace {

namespace json = boost::json;

using kube::BadInput;
using kube::Field;
using kube::Value;

Value ReadObject(std::string_view body, kube::LongList* list = nullptr) {
  Value object = kube::ParseApiJson(body, list);
  if (object.kind != Value::Kind::kMap) throw BadInput(0, "the body must be a JSON object");
  return object;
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

// kube::ToJson takes only integers, and is slow for the large maps that anyone may send here.
void Copy(const Value& from, json::value& to) {
  if (from.kind == Value::Kind::kString) {
    to = std::string_view(from.text);
  } else if (from.kind == Value::Kind::kList) {
    json::array& list = to.emplace_array();
    list.reserve(from.members().size());
    for (const kube::Member& item : from.members()) Copy(item.value, list.emplace_back(nullptr));
  } else if (from.kind == Value::Kind::kMap) {
    json::object& map = to.emplace_object();
    map.reserve(from.members().size());
    for (const kube::Member& member : from.members()) Copy(member.value, map[member.key]);
  } else if (from.kind != Value::Kind::kNull) {
    to = json::parse(from.text);
  }
}

}  // namespace

Question ReadQuestion(std::string_view body) {
  kube::LongList usual{"NodeNames"};
  const Value object = ReadObject(body, &usual);
  Question question;
  question.pod = Part(object, "Pod");
  if (question.pod.kind != Value::Kind::kMap) throw BadInput(0, "Pod: must be an object");
  const Value list = Part(object, "Nodes");
  if (!Field(list, "Nodes").present()) {
    const Value names = Part(object, "NodeNames");
    if (!usual.texts.empty() && !names.members().empty()) {
      throw BadInput(0, "NodeNames: must hold only names");
    }
    question.names =
        usual.texts.empty() ? Field(names, "NodeNames").Texts() : std::move(usual.texts);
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

// These two may name every node for every pod, so they are built in one arena.
std::string WriteFilterAnswer(const Question& question, const Judgement& judgement) {
  const bool explains = question.has_nodes() || judgement.fitting() == 0;
  json::monotonic_resource arena;
  json::array fitting(&arena);
  json::object failed(explains ? judgement.size() - judgement.fitting() : 0, &arena);
  fitting.reserve(judgement.fitting());
  for (size_t node = 0; node < judgement.size(); ++node) {
    const std::string_view name = question.names[node];
    if (!judgement.fits(node)) {
      if (explains) failed.emplace(name, std::string_view(judgement.text(node)));
    } else if (question.has_nodes()) {
      Copy(question.nodes.members()[node].value, fitting.emplace_back(nullptr));
    } else {
      fitting.emplace_back(name);
    }
  }
  json::object answer(&arena);
  answer["Nodes"] = nullptr;
  answer["NodeNames"] = nullptr;
  (question.has_nodes() ? answer["Nodes"].emplace_object()["items"] : answer["NodeNames"]) =
      std::move(fitting);
  answer["FailedNodes"] = std::move(failed);
  answer["FailedAndUnresolvableNodes"] = nullptr;
  answer["Error"] = "";
  return json::serialize(answer);
}

std::string WriteScores(Names nodes, std::span<const int> scores) {
  const int least = scores.empty() ? 0 : std::ranges::min(scores);
  json::monotonic_resource arena;
  json::array answer(&arena);
  answer.reserve(nodes.size());
  for (size_t node = 0; node < nodes.size(); ++node) {
    if (scores[node] == least) continue;
    json::object& item = answer.emplace_back(json::object(2, &arena)).get_object();
    item.emplace("Host", std::string_view(nodes[node]));
    item.emplace("Score", scores[node] - least);
  }
  return json::serialize(answer);
}

std::string WriteError(const std::string& error) {
  return kube::ToJson(Value::Map({{"Error", Value::String(error)}}));
}

}  // namespace aliquot::scheduler
