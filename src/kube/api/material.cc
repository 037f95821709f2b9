#include "kube/api/material.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <system_error>

#include "kube/api/error.h"
#include "placement/words.h"

namespace aliquot::kube::api {

std::string ReadSmallFile(const std::string& path) {
  const auto failure = [&] {
    return ConfigError("cannot read " + path + ": " + std::generic_category().message(errno));
  };
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) throw failure();
  std::string text;
  std::array<char, 4096> piece{};
  while (const size_t size = std::fread(piece.data(), 1, piece.size(), file.get())) {
    text.append(piece.data(), size);
    if (text.size() > kMaxCredentialBytes) {
      throw ConfigError(path + " is larger than " + std::to_string(kMaxCredentialBytes >> 20U) +
                        " MiB");
    }
  }
  if (std::ferror(file.get()) != 0) throw failure();
  return text;
}

std::string HeaderValue(std::string_view text, const std::string& what) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  text = placement::Trim(text);
  if (std::ranges::any_of(text, [](unsigned char byte) { return byte < ' ' || byte == 0x7F; })) {
    throw ConfigError(what + " holds a line break or another control character");
  }
  return std::string(text);
}

}  // namespace aliquot::kube::api
