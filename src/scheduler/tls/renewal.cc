#include "scheduler/tls/renewal.h"

#include <algorithm>

namespace aliquot::tls {
namespace {

constexpr size_t kMostRetired = 3;

std::string Bundle(const std::string& before, const std::string& current, const std::string& next,
                   Time now) {
  std::vector<Identity> retired = ReadBundle(before);
  std::erase_if(retired, [&](const Identity& each) {
    return each.expiry <= now || each.certificate == current || each.certificate == next;
  });
  std::string bundle;
  for (size_t i = retired.size() - std::min(retired.size(), kMostRetired); i < retired.size();
       ++i) {
    bundle += retired[i].certificate;
  }
  return bundle + current + next;
}

}  // namespace

Stored Renew(const Stored& stored, const Circumstances& circumstances) {
  const Time now = circumstances.now;
  std::optional<Identity> current = ReadIdentity(stored.certificate, stored.key);
  std::optional<Identity> next = ReadIdentity(stored.next_certificate, stored.next_key);

  // Names are only added, or replicas with different flags would undo each other's work.
  Names names = circumstances.names;
  if (current) names.insert(current->names.begin(), current->names.end());
  const auto serves = [&](const std::optional<Identity>& each) {
    return each && each->expiry > now && std::ranges::includes(each->names, names);
  };
  if (!serves(next)) next.reset();
  if (next && (circumstances.next_is_trusted || !serves(current))) {
    current = std::move(next);
    next.reset();
  }
  const Identity served =
      current && serves(current) ? *current : Issue(names, now, circumstances.lifetime);
  if (!next && served.expiry - now < circumstances.lifetime / 3) {
    next = Issue(names, now, circumstances.lifetime);
  }

  const Identity successor = next.value_or(Identity{});
  return {served.certificate, served.key, successor.certificate, successor.key,
          Bundle(stored.bundle, served.certificate, successor.certificate, now)};
}

}  // namespace aliquot::tls
