#include "scheduler/admission/options.h"

#include "kube/device_config.h"
#include "kube/known_keys.h"
#include "kube/objects.h"

namespace aliquot::admission {

void DecodeDeviceConfig(const kube::Field& document, Options& options) {
  const kube::Field section = document["nvidia"];
  if (const kube::Field overwrite = section["overwriteEnv"]; overwrite.present()) {
    options.overwrite_env = overwrite.Boolean();
  }
  options.runtime_class = section["runtimeClassName"].Name();
  options.core_policy = kube::DecodeCorePolicy(section["gpuCorePolicy"]);
}

void ApplyDeviceConfig(const kube::Field& document, Options& options) {
  kube::RefuseUnknownDeviceConfigKeys(document);
  kube::DecodeDeviceConfig(document, options.placement.vendor);
  DecodeDeviceConfig(document, options);
}

}  // namespace aliquot::admission
