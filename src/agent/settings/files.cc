#include "agent/settings/files.h"

#include <charconv>

#include "core/uuid.h"
#include "kube/device_config.h"
#include "kube/documents.h"
#include "kube/files.h"
#include "kube/known_keys.h"

namespace aliquot::agent::settings {
namespace {

using kube::Field;
using placement::Lowercase;
using placement::Quoted;

constexpr double kLeastScaling = 0.01;
constexpr double kMostScaling = 100;

// A map whose keys may be in any case. It remembers which were asked for, to refuse the others.
class Section {
 public:
  explicit Section(const Field& map) : map_(map), unread_(map.Entries()) {}

  Field Take(std::string_view key) {
    asked_.push_back(key);
    Field found = map_[key];
    std::erase_if(unread_, [&](const auto& entry) {
      const bool matches = Lowercase(entry.first) == Lowercase(key);
      if (matches) found = entry.second;
      return matches;
    });
    return found;
  }

  void RefuseTheRest() const {
    for (const auto& [key, field] : unread_) kube::RefuseKey(key, field, asked_);
  }

 private:
  Field map_;
  std::vector<std::pair<std::string, Field>> unread_;
  kube::Keys asked_;
};

void WithDocument(const std::string& path, const std::function<void(const Field&)>& read) {
  try {
    const kube::Value document =
        kube::ParseSettings(kube::ReadPlainFile(path, kube::kMaxMountedBytes));
    read(Field(document));
  } catch (const kube::Unreadable& error) {
    throw Refusal(error.what());
  } catch (const kube::BadInput& error) {
    throw Refusal(kube::Located(path, error));
  }
}

void ReadSwitch(const Field& field, bool& value) {
  if (field.present()) value = field.Boolean();
}

// As in HAMi, 0 chooses nothing.
void ReadScaling(const Field& field, double& scaling) {
  if (!field.present()) return;
  const std::string text(placement::Trim(field.Text()));
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool in_range = value == 0 || (value >= kLeastScaling && value <= kMostScaling);
  if (error != std::errc() || *end != '\0' || !in_range) {
    field.Fail(Quoted(text) + " must be a number from 0.01 to 100");
  }
  if (value != 0) scaling = value;
}

// The keys that both files have.
void ReadSharing(Section& section, Settings& settings) {
  if (const int64_t count = section.Take("deviceSplitCount").Integer(0, kMaxSplitCount)) {
    settings.split_count = static_cast<int>(count);
  }
  ReadScaling(section.Take("deviceMemoryScaling"), settings.memory_scaling);
  ReadScaling(section.Take("deviceCoreScaling"), settings.core_scaling);
  settings.fallback_memory_mib = section.Take("preConfiguredDeviceMemory")
                                     .Integer(0, int64_t{1} << 24U, settings.fallback_memory_mib);
  if (const Field level = section.Take("libCudaLogLevel"); !level.Text().empty()) {
    settings.library_log_level = static_cast<int>(level.Integer(0, 4));
  }
  ReadSwitch(section.Take("enableNumaTopology"), settings.numa_hints);
}

// A mistake here would offer or split a card that was meant to be left alone, so nothing is passed
// over.
void ReadCardNames(const Field& filter, std::set<std::string>& uuids, std::set<int>& indices) {
  for (const auto& [key, list] : filter.Entries()) {
    if (kube::IsWritersOwn(key)) continue;
    const bool by_index = Lowercase(key) == "index";
    if (!by_index && Lowercase(key) != "uuid") list.Fail("is unknown; use uuid or index");
    for (const Field& item : list.Items()) {
      if (!item.present()) continue;
      if (by_index) {
        indices.insert(static_cast<int>(item.Integer(0, placement::kMaxCardsPerNode - 1)));
      } else if (const auto uuid = Uuid::Parse(placement::Trim(item.Text()))) {
        uuids.emplace(uuid->ToText().view());
      } else if (!item.Text().empty()) {
        item.Fail(Quoted(item.Text()) + " is not a card's UUID, as nvidia-smi -L prints it");
      }
    }
  }
}

void ReadMode(const Field& field, const std::string& path, Settings& settings) {
  const std::string mode = Lowercase(placement::Trim(field.Text()));
  if (!mode.empty()) settings.mig.dynamic_node = mode == "mig";
  if (mode == "mps") {
    settings.warnings.push_back(path + ": operatingmode mps acts as hami-core");
  } else if (!mode.empty() && mode != "hami-core" && mode != "mig") {
    field.Fail(Quoted(field.Text()) + " must be hami-core or mig");
  }
}

void ReadCardModes(const Field& map, MigSettings& mig) {
  const std::map<std::string, CardMode> modes = {
      {"hami-core", CardMode::kShared}, {"whole", CardMode::kWhole}, {"mig", CardMode::kMig}};
  for (const auto& [key, names] : map.Entries()) {
    if (kube::IsWritersOwn(key)) continue;
    const auto mode = modes.find(Lowercase(key));
    if (mode == modes.end()) names.Fail("is unknown; use hami-core, whole or mig");
    std::set<std::string> uuids;
    std::set<int> indices;
    ReadCardNames(names, uuids, indices);
    const auto agrees = [&](auto& chosen, const auto& card) {
      return chosen.emplace(card, mode->second).first->second == mode->second;
    };
    for (const std::string& uuid : uuids) {
      if (!agrees(mig.modes_by_uuid, uuid)) names.Fail(uuid + " has another mode already");
    }
    for (const int index : indices) {
      if (agrees(mig.modes_by_index, index)) continue;
      names.Fail("card " + std::to_string(index) + " has another mode already");
    }
  }
}

void ReadInterface(const Field& field, Settings& settings) {
  if (field.Text().empty()) return;
  settings.offer_through = ParseInterface(field.Text());
  if (!settings.offer_through) field.Fail(Quoted(field.Text()) + " must be device-plugin or dra");
}

void ReadAllowlist(const Field& list, MigSettings& mig) {
  for (const Field& item : list.Items()) {
    const ProfileRule rule = {item["models"].Texts(), item["profiles"].Texts()};
    if (rule.models.empty()) item["models"].Fail("must name a model");
    mig.allowlist.push_back(rule);
  }
}

void ReadNodeEntry(Section& entry, const std::string& path, Settings& settings) {
  ReadSharing(entry, settings);
  ReadMode(entry.Take("operatingmode"), path, settings);
  ReadCardNames(entry.Take("filterdevices"), settings.hidden_uuids, settings.hidden_indices);
  ReadCardModes(entry.Take("devicemodes"), settings.mig);
  ReadInterface(entry.Take("offerthrough"), settings);
  entry.Take("enablegetpreferredallocation");  // It is always on.
  entry.Take("migstrategy");                   // HAMi does nothing with it either.
  entry.RefuseTheRest();
}

}  // namespace

std::optional<Interface> ParseInterface(std::string_view text) {
  const std::string word = Lowercase(placement::Trim(text));
  if (word == "device-plugin") return Interface::kDevicePlugin;
  if (word == "dra") return Interface::kDra;
  return std::nullopt;
}

void ReadDeviceConfig(const std::string& path, Settings& settings) {
  WithDocument(path, [&](const Field& document) {
    kube::RefuseUnknownDeviceConfigKeys(document);
    kube::DecodeDeviceConfig(document, settings.vendor);

    Section section(document["nvidia"]);
    ReadSharing(section, settings);
    settings.core_policy = kube::DecodeCorePolicy(section.Take("gpuCorePolicy"));
    if (section.Take("disableCoreLimit").Boolean()) settings.core_policy = Policy::kDisable;
    ReadAllowlist(section.Take("migProfileAllowlist"), settings.mig);
  });
}

// HAMi reads this file with Go's JSON decoder, which takes keys in any case.
void ReadNodeConfig(const std::string& path, const std::string& node_name, Settings& settings) {
  WithDocument(path, [&](const Field& document) {
    Section top(document);
    for (const Field& item : top.Take("nodeconfig").Items()) {
      Section entry(item);
      const std::string name(placement::Trim(entry.Take("name").Text()));
      if (!name.empty() && name != node_name) continue;
      if (name.empty()) {
        settings.warnings.push_back(path + ":" + std::to_string(item.line()) +
                                    ": an entry without a name has no effect");
      }
      Settings unused;  // It is still read, since its name may be under a mistyped key.
      ReadNodeEntry(entry, path, name.empty() ? unused : settings);
    }
    top.RefuseTheRest();
  });
}

}  // namespace aliquot::agent::settings
