#include "scheduler/admission/options.h"

namespace aliquot::admission {

void DecodeDeviceConfig(const kube::Field& document, Options& options) {
  const kube::Field section = document["nvidia"];
  if (const kube::Field overwrite = section["overwriteEnv"]; overwrite.present()) {
    options.overwrite_env = overwrite.Boolean();
  }
  options.runtime_class = section["runtimeClassName"].Name();

  const kube::Field policy = section["gpuCorePolicy"];
  const std::string word = placement::Lowercase(policy.Text());
  if (word == "force" || word == "disable") {
    options.core_policy = word;
  } else if (word.empty() || word == "default" || word == "borrow") {
    options.core_policy.clear();
  } else {
    policy.Fail(placement::Quoted(policy.Text()) + " must be default, force or disable");
  }
}

}  // namespace aliquot::admission
