#include "kube/device_config.h"

#include "kube/known_keys.h"
#include "placement/booking.h"

namespace aliquot::kube {

void DecodeDeviceConfig(const Field& document, placement::Vendor& vendor) {
  const Field section = document["nvidia"];
  if (!section.present()) section.Fail("is missing");
  const auto rename = [&](const char* key, std::string& resource) {
    if (std::string name = section[key].Text(); !name.empty()) resource = std::move(name);
  };
  rename("resourceCountName", vendor.count_resource);
  rename("resourceMemoryName", vendor.memory_resource);
  rename("resourceMemoryPercentageName", vendor.percentage_resource);
  rename("resourceCoreName", vendor.cores_resource);
  rename("resourcePriorityName", vendor.priority_resource);
  const auto set = [&](const char* key, int64_t most, int64_t& setting) {
    setting = section[key].Integer(0, most, setting);
  };
  set("defaultGPUNum", placement::kMaxCardsPerNode, vendor.default_count);
  set("defaultMemory", placement::kMaxAmount, vendor.default_memory);
  set("defaultCores", 100, vendor.default_cores);
  set("memoryFactor", placement::kMaxAmount, vendor.memory_factor);
  vendor.memory_factor = std::max<int64_t>(vendor.memory_factor, 1);
}

Policy DecodeCorePolicy(const Field& field) {
  const std::string word = placement::Lowercase(placement::Trim(field.Text()));
  const auto policy = word.empty() || word == "default" ? Policy::kBorrow : ParsePolicy(word);
  if (!policy) field.Fail(placement::Quoted(field.Text()) + " must be default, force or disable");
  return *policy;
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
