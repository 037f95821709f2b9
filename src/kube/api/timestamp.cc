#include "kube/api/timestamp.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <ctime>

namespace aliquot::kube::api {

using std::chrono::system_clock;

std::string FormatTimestamp(system_clock::time_point time) {
  const std::time_t seconds = system_clock::to_time_t(time);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(),
          std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&seconds, &parts))};
}

std::optional<system_clock::time_point> ParseTimestamp(const std::string& text) {
  std::tm parts{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) return std::nullopt;
  if (*rest == '.') rest += 1 + std::strspn(rest + 1, "0123456789");
  std::tm zone{};
  rest = strptime(rest, "%z", &zone);
  if (rest == nullptr || *rest != '\0') return std::nullopt;
  const std::time_t last = system_clock::to_time_t(system_clock::time_point::max());
  return system_clock::from_time_t(std::clamp(timegm(&parts) - zone.tm_gmtoff, -last, last));
}

}  // namespace aliquot::kube::api
