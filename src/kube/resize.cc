#include "kube/resize.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>

#include "kube/field.h"
#include "kube/json.h"
#include "kube/json_annotation.h"

namespace aliquot::kube {
namespace {

using ResizeState = ResizeStatus::State;

constexpr size_t kLongestToken = 63;
constexpr int64_t kWholeCard = 100;

std::string DecodeToken(const Field& field) {
  std::string token = field.Text();
  if (token.size() > kLongestToken) {
    field.Fail("is longer than " + std::to_string(kLongestToken) + " characters");
  }
  // Others might not come back from the API server as they went.
  if (!std::ranges::all_of(token, [](char c) { return c >= ' ' && c <= '~'; })) {
    field.Fail("must be printable ASCII");
  }
  return token;
}

// FNV-1a, since every replica and every release must arrive at the same.
std::string DigestOf(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  char digits[17];
  std::snprintf(digits, sizeof digits, "%016" PRIx64, hash);
  return digits;
}

int64_t RequiredAmount(const Field& field, int64_t least, int64_t most) {
  if (!field.present()) field.Fail("is missing");
  return field.Integer(least, most);
}

AmountsByCard DecodeAmounts(const Field& field) {
  AmountsByCard cards;
  for (const auto& [uuid, amounts] : field.Entries()) {
    cards[uuid] = {RequiredAmount(amounts["memoryMiB"], 0, placement::kMaxAmount),
                   RequiredAmount(amounts["compute"], 0, placement::kMaxAmount)};
  }
  return cards;
}

Value EncodeAmounts(const AmountsByCard& cards) {
  std::vector<Member> members;
  members.reserve(cards.size());
  for (const auto& [uuid, amounts] : cards) {
    members.push_back({uuid, Value::Map({{"memoryMiB", Value::Number(amounts.memory_mib)},
                                         {"compute", Value::Number(amounts.compute)}})});
  }
  return Value::Map(std::move(members));
}

ResizeState DecodeResizeState(const Field& field) {
  const std::string text = field.RequiredName();
  for (const auto state : {ResizeState::kBooked, ResizeState::kDone, ResizeState::kRefused}) {
    if (text == ToString(state)) return state;
  }
  field.Fail(placement::Quoted(text) + " must be booked, done or refused");
}

}  // namespace

ResizeRequest DecodeResizeRequest(std::string_view text) {
  const Value value =
      ParseObjectAnnotation(kResizeKey, text, R"(; write it like {"memoryMiB":8192,"compute":30})");
  const Field root(value, kResizeKey);
  if (root["version"].present()) RequireVersion(root["version"], kResizeVersion);
  ResizeRequest request;
  for (const auto& [key, field] : root.Entries()) {
    if (key == "id") {
      request.token = DecodeToken(field);
    } else if (key == "container") {
      request.container = field.Name();
    } else if (key == "memoryMiB") {
      if (field.present()) request.memory_mib = field.Integer(1, placement::kMaxAmount);
    } else if (key == "compute") {
      if (field.present()) request.compute = field.Integer(0, kWholeCard);
    } else if (key != "version") {
      root.Fail("has the key " + placement::Quoted(key) +
                ", but only memoryMiB, compute, container, id and version are known");
    }
  }
  if (!request.memory_mib && !request.compute) root.Fail("needs memoryMiB, compute or both");
  return request;
}

std::string EncodeResizeRequest(const ResizeRequest& request) {
  std::vector<Member> members = {{"version", Value::Number(kResizeVersion)}};
  if (!request.token.empty()) members.push_back({"id", Value::String(request.token)});
  if (!request.container.empty()) {
    members.push_back({"container", Value::String(request.container)});
  }
  if (request.memory_mib) members.push_back({"memoryMiB", Value::Number(*request.memory_mib)});
  if (request.compute) members.push_back({"compute", Value::Number(*request.compute)});
  return ToJson(Value::Map(std::move(members)));
}

std::string ResizeIdOf(std::string_view request_text) {
  std::string token;
  try {
    const Value value = ParseObjectAnnotation(kResizeKey, request_text);
    token = DecodeToken(Field(value)["id"]);
  } catch (const BadInput&) {
    return DigestOf(request_text);
  }
  return (token.empty() ? "" : token + "-") + DigestOf(request_text);
}

const char* ToString(ResizeState state) {
  if (state == ResizeState::kBooked) return "booked";
  return state == ResizeState::kDone ? "done" : "refused";
}

ResizeStatus DecodeResizeStatus(std::string_view text) {
  const Value value = ParseObjectAnnotation(kResizeStatusKey, text);
  const Field root(value, kResizeStatusKey);
  RequireVersion(root["version"], kResizeVersion);
  ResizeStatus status{root["id"].RequiredName(),     DecodeResizeState(root["state"]),
                      root["reason"].Text(),         root["container"].Name(),
                      DecodeAmounts(root["target"]), DecodeAmounts(root["previous"])};
  if (status.state == ResizeState::kRefused) return status;
  if (status.container.empty()) root["container"].Fail("is missing");
  if (status.target.empty()) root["target"].Fail("is missing");
  const auto same_card = [](const auto& a, const auto& b) { return a.first == b.first; };
  if (!std::ranges::equal(status.target, status.previous, same_card)) {
    root["previous"].Fail("must name the same cards as the target");
  }
  return status;
}

std::string EncodeResizeStatus(const ResizeStatus& status) {
  std::vector<Member> members = {{"version", Value::Number(kResizeVersion)},
                                 {"id", Value::String(status.id)},
                                 {"state", Value::String(ToString(status.state))}};
  if (!status.reason.empty()) members.push_back({"reason", Value::String(status.reason)});
  if (!status.container.empty()) members.push_back({"container", Value::String(status.container)});
  if (!status.target.empty()) members.push_back({"target", EncodeAmounts(status.target)});
  if (!status.previous.empty()) members.push_back({"previous", EncodeAmounts(status.previous)});
  return ToJson(Value::Map(std::move(members)));
}

ResizeAnswers DecodeResizeAnswers(std::string_view text) {
  if (text.empty()) return {};
  const Value value = ParseObjectAnnotation(kResizeAnswersKey, text);
  const Field root(value, kResizeAnswersKey);
  RequireVersion(root["version"], kResizeVersion);
  ResizeAnswers answers;
  for (const auto& [uid, answer] : root["pods"].Entries()) {
    const std::string state = answer["state"].RequiredName();
    if (state != "applied" && state != "refused") {
      answer["state"].Fail(placement::Quoted(state) + " must be applied or refused");
    }
    answers[uid] = {answer["id"].RequiredName(), state == "applied", answer["reason"].Text()};
  }
  return answers;
}

std::string EncodeResizeAnswers(const ResizeAnswers& answers) {
  std::vector<Member> pods;
  pods.reserve(answers.size());
  for (const auto& [uid, answer] : answers) {
    std::vector<Member> members = {
        {"id", Value::String(answer.id)},
        {"state", Value::String(answer.applied ? "applied" : "refused")}};
    if (!answer.reason.empty()) members.push_back({"reason", Value::String(answer.reason)});
    pods.push_back({uid, Value::Map(std::move(members))});
  }
  return ToJson(Value::Map(
      {{"version", Value::Number(kResizeVersion)}, {"pods", Value::Map(std::move(pods))}}));
}

}  // namespace aliquot::kube
