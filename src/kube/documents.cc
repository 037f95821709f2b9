#include "kube/documents.h"

#include <iconv.h>

#include <algorithm>

#include "kube/json.h"
#include "kube/yaml.h"

namespace aliquot::kube {
namespace {

using namespace std::string_view_literals;

// By the mark, or by where the zeros of a first ASCII character fall. Null for UTF-8.
const char* WideEncoding(std::string_view bytes) {
  if (bytes.size() < 2) return nullptr;
  if (bytes.starts_with("\0\0"sv)) return "UTF-32BE";
  if (bytes.starts_with("\xFE\xFF") || bytes[0] == '\0') return "UTF-16BE";
  if (!bytes.starts_with("\xFF\xFE") && bytes[1] != '\0') return nullptr;
  return bytes.substr(2).starts_with("\0\0"sv) ? "UTF-32LE" : "UTF-16LE";
}

int LineAfter(std::string_view text) {
  return 1 + static_cast<int>(std::ranges::count(text, '\n'));
}

std::string ToUtf8(std::string bytes, const std::string& encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (converter == reinterpret_cast<iconv_t>(-1)) {
    throw BadInput(0, "this machine cannot convert " + encoding + "; save the file as UTF-8");
  }
  std::string text(bytes.size() / 2 * 3, '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  iconv(converter, &in, &unread, &out, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  if (unread > 0) throw BadInput(LineAfter(text), "not valid " + encoding + " text");
  return text;
}

// Ends lines with LF, and drops byte-order marks: joining files leaves them at the start of lines.
std::string Normalized(std::string_view text) {
  std::string clean;
  clean.reserve(text.size());
  while (!text.empty()) {
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    const auto is_end = [](char letter) { return letter == '\n' || letter == '\r'; };
    const std::string_view line(text.begin(), std::ranges::find_if(text, is_end));
    if (line.find('\0') != std::string_view::npos) {
      throw BadInput(LineAfter(clean), "not text: it holds a zero byte");
    }
    clean += line;
    clean += '\n';
    text.remove_prefix(line.size());
    // Converting to CRLF twice gives CR CR LF.
    for (const std::string_view end : {"\r\r\n", "\r\n", "\r", "\n"}) {
      if (!text.starts_with(end)) continue;
      text.remove_prefix(end.size());
      break;
    }
  }
  return clean;
}

}  // namespace

std::string DecodeText(std::string bytes) {
  if (const char* encoding = WideEncoding(bytes)) bytes = ToUtf8(std::move(bytes), encoding);
  if (bytes.ends_with('\x1A')) bytes.pop_back();  // Windows' `copy` ends a file with it.
  return Normalized(bytes);
}

std::vector<Value> ParseDocuments(std::string bytes) {
  bytes = DecodeText(std::move(bytes));
  const size_t first = bytes.find_first_not_of(" \t\n");
  if (first == std::string::npos) return {};
  if ("{[/"sv.find(bytes[first]) == std::string_view::npos) return ParseYaml(bytes);
  try {
    return ParseJson(bytes);
  } catch (const NotJson& as_json) {
    // YAML may start with a bracket too. Only a line of --- shows that it was meant.
    try {
      return ParseYaml(bytes);
    } catch (const BadInput&) {
      if (bytes.find("\n---") != std::string::npos) throw;
      throw BadInput(as_json.line(), std::string("not valid JSON: ") + as_json.what());
    }
  }
}

Value ParseSettings(std::string bytes) {
  const std::vector<Value> documents = ParseDocuments(std::move(bytes));
  if (documents.size() > 1) throw BadInput(documents[1].line, "a second document starts here");
  return documents.empty() ? Value() : documents.front();
}

}  // namespace aliquot::kube
