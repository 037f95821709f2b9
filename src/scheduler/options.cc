#include "scheduler/options.h"

#include <cstring>

#include "kube/documents.h"

namespace aliquot::scheduler {
namespace {

constexpr size_t kMaxConfigBytes = size_t{1} << 20U;  // All that a ConfigMap can hold.

std::string ReadFile(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  std::string bytes(kMaxConfigBytes + 1, '\0');
  if (file) bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file.get()));
  if (!file || std::ferror(file.get()) != 0) {
    throw std::runtime_error(path + ": " + std::strerror(errno));
  }
  if (bytes.size() > kMaxConfigBytes) throw std::runtime_error(path + ": is larger than 1 MiB");
  return bytes;
}

void Apply(const std::string& text, admission::Options& options) {
  const std::vector<kube::Value> documents = kube::ParseDocuments(text);
  if (documents.empty()) throw kube::BadInput(0, "is empty");
  for (const kube::Value& value : documents) {
    const kube::Field document(value);
    kube::DecodeDeviceConfig(document, options.placement.vendor);
    admission::DecodeDeviceConfig(document, options);
  }
}

}  // namespace

void ReadDeviceConfig(const std::string& path, admission::Options& options) {
  try {
    Apply(ReadFile(path), options);
  } catch (const kube::BadInput& error) {
    const std::string line = error.line() > 0 ? ":" + std::to_string(error.line()) : "";
    throw std::runtime_error(path + line + ": " + error.what());
  }
}

placement::StringMap ParseLabels(const std::string& flag, const std::string& text) {
  placement::StringMap labels;
  for (const std::string& item : placement::CommaList(text)) {
    const std::vector<std::string_view> sides = placement::Split(item, '=');
    if (sides.size() != 2 || sides[0].empty() || sides[0].ends_with('!')) {
      throw std::runtime_error(flag + ": " + placement::Quoted(item) + " must be KEY=VALUE");
    }
    labels[std::string(sides[0])] = sides[1];
  }
  return labels;
}

}  // namespace aliquot::scheduler
