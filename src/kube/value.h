// A parsed JSON or YAML document. The codecs read this, so only the two readers see a parser.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace aliquot::kube {

// Limits on one text.
inline constexpr size_t kMaxDepth = 100;
inline constexpr size_t kMaxValues = 8'000'000;

// Input that cannot be used. The message names the field, where there is one.
class BadInput : public std::runtime_error {
 public:
  BadInput(int line, const std::string& message) : std::runtime_error(message), line_(line) {}

  int line() const { return line_; }  // From 1, or 0 if unknown.

 private:
  int line_;
};

struct Member;

// Cheap to copy: copies share their members, which never change.
struct Value {
  // YAML's unquoted scalars are kString. Readers go by the text, so quotes make no difference.
  enum class Kind : uint8_t { kNull, kBoolean, kNumber, kString, kList, kMap };

  static Value Boolean(bool value);
  static Value Number(int64_t value);
  static Value String(std::string text);
  static Value List(const std::vector<Value>& items);
  static Value Map(std::vector<Member> members);

  std::span<const Member> members() const;  // A list's have empty keys.

  Kind kind = Kind::kNull;
  int line = 0;
  std::string text = {};
  std::shared_ptr<const std::vector<Member>> children = {};
};

struct Member {
  std::string key;
  Value value;
};

// Builds documents from a parser's events, and throws BadInput at a repeated key or past a limit.
class ValueBuilder {
 public:
  // With `merges`, the key "<<" merges maps, as in YAML. In JSON it is a key like any other.
  explicit ValueBuilder(bool merges = true) : merges_(merges) {}

  void Open(Value::Kind kind, int line);

  // Returns the list or map, which is then to be added.
  Value Close();

  // In a map, keys and values take turns.
  void Add(Value value);

  std::vector<Value> TakeDocuments() { return std::move(documents_); }

 private:
  struct Frame {
    Value value;
    std::vector<Member> members = {};
    bool has_key = false;
  };

  bool merges_;
  std::vector<Frame> open_;
  std::vector<Value> documents_;
  size_t values_ = 0;
};

// The error for nesting past kMaxDepth.
BadInput TooDeep(int line);

}  // namespace aliquot::kube
