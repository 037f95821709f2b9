#include "kube/value.h"

#include <algorithm>
#include <set>

#include "placement/words.h"

namespace aliquot::kube {
namespace {

constexpr std::string_view kMergeKey = "<<";

bool IsMerge(const Member& member) { return member.key == kMergeKey; }

void RefuseRepeatedKeys(const std::vector<Member>& members) {
  constexpr size_t kFew = 24;  // Comparing each pair of these is quicker than filling a set.
  std::set<std::string_view> keys;
  const auto is_first = [&](const Member& member) {
    if (members.size() > kFew) return keys.insert(member.key).second;
    return &*std::ranges::find(members, member.key, &Member::key) == &member;
  };
  for (const Member& member : members) {
    if (IsMerge(member) || is_first(member)) continue;
    throw BadInput(member.value.line,
                   "the key " + placement::Quoted(member.key) +
                       " appears twice (objects need a line of --- between them)");
  }
}

// A map's own keys win over merged ones, and earlier merged ones over later.
std::vector<Member> Merged(const std::vector<Member>& members) {
  std::vector<Member> merged;
  std::set<std::string_view> keys;
  const auto take = [&](std::span<const Member> source) {
    for (const Member& member : source) {
      if (!IsMerge(member) && keys.insert(member.key).second) merged.push_back(member);
    }
  };
  take(members);
  for (const Member& member : members) {
    if (!IsMerge(member)) continue;
    const bool several = member.value.kind == Value::Kind::kList;
    for (const Member& source : several ? member.value.members() : std::span(&member, 1)) {
      if (source.value.kind != Value::Kind::kMap) {
        throw BadInput(source.value.line, "<< takes a map or a list of maps");
      }
      take(source.value.members());
    }
  }
  return merged;
}

}  // namespace

Value Value::Boolean(bool value) { return {Kind::kBoolean, 0, value ? "true" : "false"}; }
Value Value::Number(int64_t value) { return {Kind::kNumber, 0, std::to_string(value)}; }
Value Value::String(std::string text) { return {Kind::kString, 0, std::move(text)}; }

Value Value::List(const std::vector<Value>& items) {
  std::vector<Member> members;
  members.reserve(items.size());
  for (const Value& item : items) members.push_back({"", item});
  Value list = Map(std::move(members));
  list.kind = Kind::kList;
  return list;
}

Value Value::Map(std::vector<Member> members) {
  return {Kind::kMap, 0, "", std::make_shared<const std::vector<Member>>(std::move(members))};
}

std::span<const Member> Value::members() const {
  return children ? std::span(*children) : std::span<const Member>();
}

void ValueBuilder::Open(Value::Kind kind, int line) {
  if (open_.size() == kMaxDepth) throw TooDeep(line);
  open_.push_back({{kind, line}});
}

Value ValueBuilder::Close() {
  Frame frame = std::move(open_.back());
  open_.pop_back();
  if (frame.value.kind == Value::Kind::kMap) {
    RefuseRepeatedKeys(frame.members);
    if (merges_ && std::ranges::any_of(frame.members, IsMerge)) {
      frame.members = Merged(frame.members);
    }
  }
  frame.value.children = std::make_shared<const std::vector<Member>>(std::move(frame.members));
  return std::move(frame.value);
}

void ValueBuilder::Add(Value value) {
  if (++values_ > kMaxValues) {
    throw BadInput(value.line, "more than " + std::to_string(kMaxValues) + " keys and values");
  }
  if (open_.empty()) {
    if (value.kind != Value::Kind::kNull) documents_.push_back(std::move(value));
    return;
  }
  Frame& frame = open_.back();
  if (frame.value.kind == Value::Kind::kList) {
    frame.members.push_back({"", std::move(value)});
  } else if (frame.has_key) {
    value.line = frame.members.back().value.line;  // Its key's, which is where people look.
    frame.members.back().value = std::move(value);
    frame.has_key = false;
  } else if (value.children) {
    throw BadInput(value.line, "a key must be text (a template's {{ }} must be rendered first)");
  } else {
    frame.members.push_back({std::move(value.text), {.line = value.line}});
    frame.has_key = true;
  }
}

BadInput TooDeep(int line) {
  return {line, "nested more than " + std::to_string(kMaxDepth) + " levels deep"};
}

}  // namespace aliquot::kube
