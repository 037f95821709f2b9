#include "kube/api/path.h"

#include "kube/api/error.h"

namespace aliquot::kube::api {
namespace {

std::string Escape(std::string_view text) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~";
  constexpr std::string_view kHex = "0123456789ABCDEF";
  std::string escaped;
  for (const char letter : text) {
    if (kPlain.find(letter) != std::string_view::npos) {
      escaped += letter;
    } else {
      const auto byte = static_cast<unsigned char>(letter);
      escaped += {'%', kHex[byte / 16U], kHex[byte % 16U]};
    }
  }
  return escaped;
}

std::string Segment(std::string_view name) {
  if (name.empty() || name == "." || name == ".." || name.find('/') != std::string_view::npos) {
    throw Error("'" + std::string(name) + "' cannot be the name of an object",
                Error::Outcome::kNotDone);
  }
  return "/" + Escape(name);
}

}  // namespace

Path::Path(Resource resource, std::string_view in_namespace) {
  const std::string version = resource.api_version;
  path_ = (version.find('/') == std::string::npos ? "/api/" : "/apis/") + version;
  if (!in_namespace.empty()) path_ += "/namespaces" + Segment(in_namespace);
  path_ += Segment(resource.plural);
}

Path Path::Raw(std::string_view text) {
  Path path;
  const size_t mark = text.find('?');
  if (!text.starts_with('/')) path.path_ = "/";  // Or it would lengthen the server's name.
  path.path_ += text.substr(0, mark);
  if (mark != std::string_view::npos) path.query_ = text.substr(mark + 1);
  return path;
}

Path Path::operator/(std::string_view segment) const {
  Path path = *this;
  path.path_ += Segment(segment);
  return path;
}

Path Path::With(std::string_view name, std::string_view value) const {
  Path path = *this;
  if (!value.empty())
    path.query_ += (query_.empty() ? "" : "&") + Escape(name) + "=" + Escape(value);
  return path;
}

Selector Selector::Where(std::string_view field, std::string_view value) {
  std::string fields = std::string(field) + "=";
  for (const char letter : value) {
    if (letter == '\\' || letter == ',' || letter == '=') fields += '\\';
    fields += letter;
  }
  return {.fields = fields};
}

Selector Selector::UnendedPods() {
  return {.fields = "status.phase!=Succeeded,status.phase!=Failed"};
}

Selector Selector::UnendedPodsOf(std::string_view node_name) {
  Selector selector = Where("spec.nodeName", node_name);
  selector.fields += "," + UnendedPods().fields;
  return selector;
}

}  // namespace aliquot::kube::api
