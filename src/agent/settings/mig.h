// How each card is to be shared out (docs/mig.md).
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace aliquot::agent::settings {

// What becomes of a card that is in MIG mode, and whose mode is not chosen here.
enum class MigStrategy : uint8_t { kNone, kSingle, kMixed };

enum class CardMode : uint8_t { kShared, kWhole, kMig };

// An entry of migProfileAllowlist.
struct ProfileRule {
  std::vector<std::string> models;  // Parts of cards' names.
  std::vector<std::string> profiles;
};

struct MigSettings {
  MigStrategy strategy = MigStrategy::kNone;
  std::vector<ProfileRule> allowlist;

  // The first of these that covers a card counts. The last covers all that have MIG.
  std::map<std::string, CardMode> modes_by_uuid;
  std::map<int, CardMode> modes_by_index;
  bool dynamic_node = false;
};

}  // namespace aliquot::agent::settings
