#include "kube/field.h"

namespace aliquot::kube {
namespace {

using placement::Quoted;

// Text copied from a web page may be indented or spaced with these, which YAML takes for letters.
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

}  // namespace

Field::Field(const Value* value, int line, std::string path)
    : value_(value != nullptr && value->kind != Value::Kind::kNull ? value : nullptr),
      line_(line),
      path_(std::move(path)) {}

Field Field::Child(const Value* value, std::string_view key) const {
  std::string path = path_;
  if (!path.empty()) path += '.';
  path += key;
  return {value, value != nullptr ? value->line : line_, std::move(path)};
}

std::span<const Member> Field::Members(Value::Kind kind) const {
  if (!present()) return {};
  if (value_->kind != kind) Fail(kind == Value::Kind::kMap ? "must be a map" : "must be a list");
  for (const Member& member : value_->members()) {
    if (member.key.find(kNoBreakSpace) == std::string::npos) continue;
    Child(&member.value, member.key).Fail("holds a no-break space; use plain spaces");
  }
  return value_->members();
}

Field Field::operator[](std::string_view key) const {
  for (const Member& member : Members(Value::Kind::kMap)) {
    if (member.key == key) return Child(&member.value, key);
  }
  return Child(nullptr, key);
}

std::vector<Field> Field::Items() const {
  std::vector<Field> items;
  for (const Member& member : Members(Value::Kind::kList)) {
    items.push_back(
        {&member.value, member.value.line, path_ + "[" + std::to_string(items.size()) + "]"});
  }
  return items;
}

std::vector<std::pair<std::string, Field>> Field::Entries() const {
  std::vector<std::pair<std::string, Field>> entries;
  for (const Member& member : Members(Value::Kind::kMap)) {
    entries.emplace_back(member.key, Child(&member.value, member.key));
  }
  return entries;
}

std::string Field::Text() const {
  if (!present()) return "";
  if (is_list() || is_map()) Fail("must be text; put it in quotes");
  return value_->text;
}

std::string Field::Name() const {
  constexpr size_t kLongest = 317;  // A label's key: a domain, a slash and 63 characters.
  std::string text = Text();
  if (text.size() > kLongest) Fail("is too long for a name");
  return text;
}

std::string Field::RequiredName() const {
  std::string text = Name();
  if (text.empty()) Fail("is missing");
  return text;
}

std::vector<std::string> Field::Texts() const {
  const std::span<const Member> items = Members(Value::Kind::kList);
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const Member& item : items) {
    // Only an item that is refused needs its path.
    texts.push_back(item.value.children ? Items()[texts.size()].Text() : item.value.text);
  }
  return texts;
}

placement::StringMap Field::TextMap() const {
  placement::StringMap map;
  for (const auto& [key, field] : Entries()) map[key] = field.Text();
  return map;
}

// kubectl reads YAML 1.1, which has all of these.
bool Field::Boolean() const {
  const std::string text = placement::Lowercase(Text());
  if (text == "true" || text == "yes" || text == "on" || text == "y") return true;
  if (text.empty() || text == "false" || text == "no" || text == "off" || text == "n") return false;
  Fail(Quoted(Text()) + " must be true or false");
}

int64_t Field::Integer(int64_t least, int64_t most, int64_t absent) const {
  if (!present()) return absent;
  const std::string text = Text();
  const auto number = placement::ParseQuantity(placement::Trim(text));
  const bool plain = text.find_first_not_of("0123456789+-.eE ") == std::string::npos;
  if (!plain || !number || !number->whole || number->value < least || number->value > most) {
    Fail(Quoted(text) + " must be an integer from " + std::to_string(least) + " to " +
         std::to_string(most));
  }
  return number->value;
}

placement::Quantity Field::Quantity() const {
  const std::string text = Text();
  const auto quantity = placement::ParseQuantity(placement::Trim(text));
  if (!quantity) Fail(Quoted(text) + " is not a quantity, such as 4096, 5k, 512Mi or 16Gi");
  return *quantity;
}

void Field::Fail(const std::string& problem) const {
  throw BadInput(line_, path_.empty() ? problem : path_ + ": " + problem);
}

}  // namespace aliquot::kube
