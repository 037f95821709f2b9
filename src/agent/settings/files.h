// HAMi's two settings files. Each reader changes what its file sets, and throws Refusal.
#pragma once

#include "agent/settings/settings.h"

namespace aliquot::agent::settings {

// With this many replicas of each of 32 cards, the list is half of what the kubelet accepts.
inline constexpr int kMaxSplitCount = 1000;

// "device-plugin" or "dra".
std::optional<Interface> ParseInterface(std::string_view text);

// device-config.yaml, which the scheduler reads too.
void ReadDeviceConfig(const std::string& path, Settings& settings);

// config.json. Only the entries of this node are looked into.
void ReadNodeConfig(const std::string& path, const std::string& node_name, Settings& settings);

}  // namespace aliquot::agent::settings
