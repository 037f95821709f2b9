// Every extender request and watch event passes through here, hence Boost's parser, which does not
// copy its input.
#include <boost/json/basic_parser_impl.hpp>

#include "kube/json.h"
#include "placement/words.h"

namespace aliquot::kube {
namespace {

using Error = boost::json::error_code;
using Kind = Value::Kind;
using Text = boost::json::string_view;

// The names are the parser's. A text may come in parts, of which the last is no "part".
// NOLINTBEGIN(readability-identifier-naming,readability-convert-member-functions-to-static)
class Handler {
 public:
  static constexpr size_t max_object_size = SIZE_MAX;
  static constexpr size_t max_array_size = SIZE_MAX;
  static constexpr size_t max_key_size = SIZE_MAX;
  static constexpr size_t max_string_size = SIZE_MAX;

  bool on_document_begin(Error&) { return true; }
  bool on_document_end(Error&) { return true; }
  bool on_comment_part(Text, Error&) { return true; }
  bool on_comment(Text, Error&) { return true; }
  bool on_object_begin(Error&) { return Open(Kind::kMap); }
  bool on_array_begin(Error&) { return Open(Kind::kList); }
  bool on_object_end(size_t, Error&) { return Close(); }
  bool on_array_end(size_t, Error&) { return Close(); }
  bool on_key_part(Text part, size_t, Error&) { return Keep(part); }
  bool on_string_part(Text part, size_t, Error&) { return Keep(part); }
  bool on_number_part(Text part, Error&) { return Keep(part); }
  bool on_key(Text text, size_t, Error&) { return Key(text); }
  bool on_string(Text text, size_t, Error&) { return Divert(text) || Add(Kind::kString, text); }
  bool on_int64(int64_t, Text text, Error&) { return Add(Kind::kNumber, text); }
  bool on_uint64(uint64_t, Text text, Error&) { return Add(Kind::kNumber, text); }
  bool on_double(double, Text text, Error&) { return Add(Kind::kNumber, text); }
  bool on_bool(bool value, Error&) { return Add(Kind::kBoolean, value ? "true" : "false"); }
  bool on_null(Error&) { return Add(Kind::kNull, ""); }

  ValueBuilder builder{/*merges=*/false};
  int line = 0;
  bool skips_managed_fields = false;
  LongList* long_list = nullptr;

 private:
  bool Open(Kind kind) {
    ++depth_;
    if (skipping_at_ != 0) return true;
    if (after_metadata_key_) metadata_at_ = depth_;
    after_metadata_key_ = false;
    diverting_ = diverting_ && depth_ == 2 && kind == Kind::kList;
    builder.Open(kind, line);
    return true;
  }

  bool Close() {
    if (depth_-- == metadata_at_) metadata_at_ = 0;
    if (!Skipped()) builder.Add(builder.Close());
    return true;
  }

  bool Key(std::string_view last) {
    if (skipping_at_ == 0 && depth_ == metadata_at_ && parts_.empty() && last == "managedFields") {
      skipping_at_ = depth_;
      return true;
    }
    diverting_ = long_list != nullptr && depth_ == 1 && parts_.empty() && last == long_list->key;
    const bool is_metadata = skips_managed_fields && parts_.empty() && last == "metadata";
    Add(Kind::kString, last);
    after_metadata_key_ = is_metadata && skipping_at_ == 0;
    return true;
  }

  bool Divert(std::string_view last) {
    if (!diverting_ || depth_ != 2 || long_list->count == kMaxValues) return false;
    if (long_list->count == long_list->texts.size()) long_list->texts.emplace_back();
    long_list->texts[long_list->count++] = parts_.empty() ? last : parts_.append(last);
    parts_.clear();
    return true;
  }

  // Whether the value that has just ended is passed over, or lies within one that is.
  bool Skipped() {
    if (skipping_at_ == 0) return false;
    if (depth_ == skipping_at_) skipping_at_ = 0;
    return true;
  }

  bool Keep(std::string_view part) {
    parts_ += part;
    return true;
  }

  bool Add(Kind kind, std::string_view last) {
    if (!Skipped()) {
      builder.Add({kind, line, parts_.empty() ? std::string(last) : parts_.append(last)});
    }
    after_metadata_key_ = false;
    parts_.clear();
    return true;
  }

  std::string parts_;
  size_t depth_ = 0;
  size_t metadata_at_ = 0;  // These two are depths, or 0.
  size_t skipping_at_ = 0;
  bool after_metadata_key_ = false;
  bool diverting_ = false;
};
// NOLINTEND(readability-identifier-naming,readability-convert-member-functions-to-static)

NotJson Malformed(int line, const Error& error, std::string_view rest) {
  constexpr size_t kQuoted = 30;
  rest = placement::Trim(rest.substr(0, kQuoted));
  return {line, error.message() + (rest.empty() ? "" : " at " + placement::Quoted(rest))};
}

enum class Writer { kPerson, kApiServer };

std::vector<Value> Parse(std::string_view text, Writer writer, LongList* list) {
  constexpr size_t kApiServersDepth = 10'010;
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) return {};
  boost::json::parse_options options;
  options.max_depth = kApiServersDepth;  // Of what is kept, the builder refuses first.
  options.allow_comments = true;
  options.allow_trailing_commas = writer == Writer::kPerson;  // As a last entry's comment leaves.
  boost::json::basic_parser<Handler> parser(options);
  Handler& handler = parser.handler();
  handler.skips_managed_fields = writer == Writer::kApiServer;
  handler.long_list = list;
  Error error;
  // A line at a time, which is how values learn theirs.
  while (!text.empty()) {
    std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    text.remove_prefix(line.size());
    ++handler.line;
    for (;;) {
      // Boost 1.81 returns a wild count if it stops within a comment that comes before a value.
      const size_t taken = parser.write_some(true, line.data(), line.size(), error);
      line.remove_prefix(std::min(taken, line.size()));
      if (error) throw Malformed(handler.line, error, line);
      if (line.empty()) break;
      parser.reset();  // Another document starts here.
    }
  }
  parser.write_some(false, "", 0, error);
  if (error) throw Malformed(handler.line, error, "");
  return handler.builder.TakeDocuments();
}

}  // namespace

std::vector<Value> ParseJson(std::string_view text) {
  return Parse(text, Writer::kPerson, nullptr);
}

Value ParseApiJson(std::string_view text, LongList* list) {
  std::vector<Value> values = Parse(text, Writer::kApiServer, list);
  if (values.size() != 1) throw NotJson(0, "not one JSON value");
  return std::move(values.front());
}

}  // namespace aliquot::kube
