// Strings for code that runs inside the preloaded library: no heap, no exceptions, no libstdc++.
#pragma once

#include <algorithm>
#include <cstdarg>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <string_view>

namespace aliquot {

// A string of fewer than kCapacity bytes. What does not fit is cut, and truncated() says so.
template <size_t kCapacity>
class Text {
 public:
  Text() = default;
  explicit Text(std::string_view text) { Append(text); }

  [[gnu::format(printf, 1, 2)]] static Text Format(const char* format, ...) {
    Text text;
    va_list arguments;
    va_start(arguments, format);
    text.AppendList(format, arguments);
    va_end(arguments);
    return text;
  }

  Text& Append(std::string_view text) {
    std::copy_n(text.begin(), std::min(text.size(), kCapacity - 1 - size_), bytes_ + size_);
    Grow(text.size());
    return *this;
  }

  [[gnu::format(printf, 2, 3)]] Text& AppendFormat(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    AppendList(format, arguments);
    va_end(arguments);
    return *this;
  }

  [[gnu::format(printf, 2, 0)]] void AppendList(const char* format, va_list arguments) {
    Grow(static_cast<size_t>(
        std::max(0, vsnprintf(bytes_ + size_, kCapacity - size_, format, arguments))));
  }

  const char* c_str() const { return bytes_; }
  std::string_view view() const { return {bytes_, size_}; }
  bool empty() const { return size_ == 0; }
  bool truncated() const { return truncated_; }
  bool operator==(const Text& other) const { return view() == other.view(); }

 private:
  void Grow(size_t added) {
    truncated_ |= size_ + added >= kCapacity;
    size_ = std::min(size_ + added, kCapacity - 1);
    bytes_[size_] = '\0';
  }

  char bytes_[kCapacity] = {};
  size_t size_ = 0;
  bool truncated_ = false;
};

using Path = Text<1024>;

// Without the spaces, tabs and line ends at either side.
std::string_view Trim(std::string_view text);

// Without a leading UTF-8 byte-order mark.
std::string_view SkipByteOrderMark(std::string_view text);

// Trimmed, and without a comment: from a '#' that starts the line or follows a blank.
std::string_view WithoutComment(std::string_view line);

// Returns `text` up to the end of its first line (LF, CRLF or CR), and leaves the rest in it.
std::string_view TakeLine(std::string_view& text);

// Returns `text` up to the first `separator`, and leaves in it what follows that separator.
std::string_view TakeUntil(std::string_view& text, char separator);

bool EqualsIgnoringCase(std::string_view left, std::string_view right);

// A decimal integer with an optional sign, and nothing else.
std::optional<int64_t> ParseInteger(std::string_view text);

// FNV-1a. Stable between releases, because file names and keys in shared files depend on it.
uint64_t Hash(std::string_view bytes);

// The precision argument of "%.*s".
inline int Width(std::string_view text) {
  return static_cast<int>(std::min<size_t>(text.size(), 200));
}

}  // namespace aliquot
