#include "kube/api/material.h"

#include <algorithm>

#include "kube/api/error.h"
#include "kube/documents.h"
#include "kube/files.h"
#include "placement/words.h"

namespace aliquot::kube::api {

std::string ReadSmallFile(const std::string& path) {
  try {
    return DecodeText(ReadFile(path, kMaxCredentialBytes));
  } catch (const Unreadable& error) {
    throw ConfigError(error.what());
  } catch (const BadInput& error) {
    throw ConfigError(Located(path, error));
  }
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
