#include "kube/known_keys.h"

#include "placement/spelling.h"

namespace aliquot::kube {

void RefuseKey(const std::string& key, const Field& value, const Keys& known) {
  if (key.starts_with("x-")) return;
  value.Fail("is not a key; the nearest is " + std::string(placement::Nearest(key, known)));
}

void RefuseUnknownKeys(const Field& map, const Keys& known) {
  for (const auto& [key, value] : map.Entries()) {
    if (std::ranges::count(known, key) == 0) RefuseKey(key, value, known);
  }
}

void RefuseUnknownDeviceConfigKeys(const Field& document) {
  // clang-format off
  const Keys keys = {
      "defaultCores", "defaultGPUNum", "defaultMemory", "deviceCoreScaling", "deviceMemoryScaling",
      "deviceSplitCount", "disableCoreLimit", "enableNumaTopology", "gpuCorePolicy",
      "knownMigGeometries", "libCudaLogLevel", "memoryFactor", "migProfileAllowlist",
      "overwriteEnv", "preConfiguredDeviceMemory", "resourceCoreName", "resourceCountName",
      "resourceMemoryName", "resourceMemoryPercentageName", "resourcePriorityName",
      "runtimeClassName"};
  // clang-format on
  for (const std::string_view key : keys) {
    if (document[key].present()) document[key].Fail("belongs under nvidia; indent it");
  }
  RefuseUnknownKeys(
      document, {"nvidia", "amd", "awsneuron", "biren", "cambricon", "enflame", "hygon", "iluvatar",
                 "iluvatars", "kunlun", "metax", "mthreads", "vastai", "vnpus"});
  RefuseUnknownKeys(document["nvidia"], keys);
  for (const Field& rule : document["nvidia"]["migProfileAllowlist"].Items()) {
    RefuseUnknownKeys(rule, {"models", "profiles"});
  }
}

}  // namespace aliquot::kube
