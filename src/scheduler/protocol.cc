#include "scheduler/protocol.h"

#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/serializer.hpp>
#include <boost/json/value.hpp>
#include <cmath>
#include <utility>

#include "kube/json.h"
#include "placement/cluster.h"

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
    if (to.is_double() && !std::isfinite(to.get_double())) to = nullptr;  // JSON has no Infinity.
  }
}

// Says why each node fails.
std::string WriteFullAnswer(const Question& question, const Judgement& judgement) {
  json::monotonic_resource arena;
  json::array fitting(&arena);
  json::object failed(judgement.size() - judgement.fitting(), &arena);
  for (size_t node = 0; node < judgement.size(); ++node) {
    if (judgement.fits(node)) {
      Copy(question.nodes.members()[node].value, fitting.emplace_back(nullptr));
    } else {
      failed.emplace(question.names[node], std::string_view(judgement.text(node)));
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

// For the two answers that name most nodes for every pod. Building a document first would take a
// quarter of the request's time.
class NameList {
 public:
  NameList(std::string_view opening, size_t names) {
    text_.reserve(opening.size() + names * 64);
    text_ = opening;
  }

  // One item: the name, quoted, between the two others.
  void Add(std::string_view before, std::string_view name, std::string_view after) {
    if (!std::exchange(empty_, false)) text_ += ',';
    text_ += before;
    for (quoter_.reset(name); !quoter_.done();) text_ += quoter_.read(piece_.data(), piece_.size());
    text_ += after;
  }

  std::string Close(std::string_view closing) { return std::move(text_.append(closing)); }

 private:
  std::string text_;
  bool empty_ = true;
  json::serializer quoter_;
  std::array<char, 512> piece_{};
};

}  // namespace

Question ReadQuestion(std::string_view body, std::vector<std::string>& storage) {
  kube::LongList usual{"NodeNames", storage};
  const Value object = ReadObject(body, &usual);
  Value pod = Part(object, "Pod");
  if (pod.kind != Value::Kind::kMap) throw BadInput(0, "Pod: must be an object");
  if (const Value list = Part(object, "Nodes"); Field(list, "Nodes").present()) {
    storage.clear();
    for (const Field& node : Field(list, "Nodes")["items"].Items()) {
      storage.push_back(node["metadata"]["name"].RequiredName());
    }
    return {std::move(pod), storage, storage.empty() ? Value::List({}) : Part(list, "items")};
  }
  const Value rest = Part(object, "NodeNames");
  if (usual.count == 0) {
    storage = Field(rest, "NodeNames").Texts();
    return {std::move(pod), storage, {}};
  }
  if (!rest.members().empty()) throw BadInput(0, "NodeNames: must hold only names");
  return {std::move(pod), Names(storage).first(usual.count), {}};
}

BindOrder ReadBindOrder(std::string_view body) {
  const Value object = ReadObject(body);
  return {{RequiredName(object, "PodNamespace"), RequiredName(object, "PodName"),
           RequiredName(object, "PodUID")},
          RequiredName(object, "Node")};
}

std::string WriteFilterAnswer(const Question& question, const Judgement& judgement) {
  if (question.has_nodes() || judgement.fitting() == 0) return WriteFullAnswer(question, judgement);
  NameList fitting(R"({"Nodes":null,"NodeNames":[)", judgement.fitting());
  for (size_t node = 0; node < judgement.size(); ++node) {
    if (judgement.fits(node)) fitting.Add("", question.names[node], "");
  }
  return fitting.Close(R"(],"FailedNodes":{},"FailedAndUnresolvableNodes":null,"Error":""})");
}

std::string WriteScores(Names nodes, std::span<const int> scores) {
  const int least = scores.empty() ? 0 : std::ranges::min(scores);
  std::vector<std::string> endings(placement::kMaxScore + 1);
  for (size_t score = 0; score < endings.size(); ++score) {
    endings[score] = R"(,"Score":)" + std::to_string(score) + "}";
  }
  NameList items("[", nodes.size());
  for (size_t node = 0; node < nodes.size(); ++node) {
    const auto score = static_cast<size_t>(scores[node] - least);
    if (score > 0) items.Add(R"({"Host":)", nodes[node], endings.at(score));
  }
  return items.Close("]");
}

std::string WriteError(const std::string& error) {
  return kube::ToJson(Value::Map({{"Error", Value::String(error)}}));
}

}  // namespace aliquot::scheduler
