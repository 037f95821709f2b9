#include "kube/known_keys.h"

#include "placement/spelling.h"

namespace aliquot::kube {

void RefuseKey(const std::string& key, const Field& value, const Keys& known) {
  if (IsWritersOwn(key)) return;
  value.Fail("is not a key; the nearest is " + std::string(placement::Nearest(key, known)));
}

void RefuseUnknownKeys(const Field& map, const Keys& known) {
  for (const auto& [key, value] : map.Entries()) {
    if (std::ranges::count(known, key) == 0) RefuseKey(key, value, known);
  }
}

}  // namespace aliquot::kube
