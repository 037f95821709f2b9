#include "scheduler/options.h"

#include "kube/documents.h"
#include "kube/files.h"

namespace aliquot::scheduler {

void ReadDeviceConfig(const std::string& path, const std::vector<std::string>& vendors,
                      admission::Options& options) {
  try {
    kube::Value config;
    if (!path.empty()) {
      config = kube::ParseSettings(kube::ReadFile(path, kube::kMaxMountedBytes));
      admission::ApplyDeviceConfig(kube::Field(config), options);
    }
    options.vendors = {vendors, config, options.placement.vendor};
  } catch (const std::invalid_argument& error) {
    throw std::runtime_error(std::string("--vendors: ") + error.what());
  } catch (const kube::BadInput& error) {
    throw std::runtime_error(kube::Located(path, error));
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
