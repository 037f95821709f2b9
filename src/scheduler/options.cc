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

// Returns the last document.
kube::Value Apply(const std::string& text, admission::Options& options) {
  const std::vector<kube::Value> documents = kube::ParseDocuments(text);
  if (documents.empty()) throw kube::BadInput(0, "is empty");
  for (const kube::Value& value : documents) {
    const kube::Field document(value);
    kube::DecodeDeviceConfig(document, options.placement.vendor);
    admission::DecodeDeviceConfig(document, options);
  }
  return documents.back();
}

}  // namespace

void ReadDeviceConfig(const std::string& path, const std::vector<std::string>& vendors,
                      admission::Options& options) {
  try {
    const kube::Value config = path.empty() ? kube::Value() : Apply(ReadFile(path), options);
    options.vendors = {vendors, config, options.placement.vendor};
  } catch (const std::invalid_argument& error) {
    throw std::runtime_error(std::string("--vendors: ") + error.what());
  } catch (const kube::BadInput& error) {
    const std::string line = error.line() > 0 ? ":" + std::to_string(error.line()) : "";
    throw std::runtime_error(path + line + ": " + error.what());
  }
}

kube::api::Duration ParseDuration(const std::string& flag, const std::string& text) {
  constexpr std::pair<std::string_view, int64_t> kUnits[] = {
      {"ms", 1}, {"s", 1'000}, {"m", 60'000}, {"h", 3'600'000}};
  kube::api::Duration total{0};
  if (text == "0") return total;
  std::string_view rest = text;
  do {
    const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789"));
    rest.remove_prefix(digits.size());
    const int64_t number = placement::ParseInteger(digits).value_or(-1);
    const auto* unit = std::ranges::find_if(
        kUnits, [&](const auto& each) { return rest.starts_with(each.first); });
    if (number < 0 || number > 1'000'000 || unit == std::end(kUnits)) {
      throw std::runtime_error(flag + ": " + placement::Quoted(text) +
                               " must be a time such as 28s or 5m");
    }
    rest.remove_prefix(unit->first.size());
    total += kube::api::Duration(number * unit->second);
  } while (!rest.empty());
  return total;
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
