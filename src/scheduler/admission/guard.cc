#include "scheduler/admission/guard.h"

#include <filesystem>

#include "core/size.h"

namespace aliquot::admission {
namespace {

using placement::Ask;
using placement::Quoted;
using placement::Refusal;

// None where the value is only known on the node: it comes from elsewhere, or names a variable.
using Setting = std::optional<std::string>;

// Where the administrator has allowed it, only a swappable pod is still checked.
const char* WhyNot(const Options& options) {
  return options.allow_disable_control
             ? "; a pod with aliquot.io/swappable must keep its limits"
             : "; only an administrator can allow that, with --allow-disable-control";
}

Setting SettingOf(const kube::Field& variable) {
  std::string value = variable["value"].Text();
  if (variable["valueFrom"].present() || value.find("$(") != std::string::npos) return std::nullopt;
  return value;
}

bool KeepsMemory(const Setting& value, const Ask& ask) {
  if (ask.memory == 0) return ask.memory_percent == 100;  // The card's size is not known yet.
  const uint64_t bytes = value ? ParseHamiSize(*value).value_or(0) : 0;
  return bytes > 0 && bytes <= static_cast<uint64_t>(ask.memory) << 20U;
}

bool KeepsCompute(const Setting& value, const Ask& ask) {
  if (ask.cores == 0 || ask.cores == 100) return true;
  const int64_t percent = value ? placement::ParseInteger(*value).value_or(0) : 0;
  return percent > 0 && percent <= ask.cores;
}

bool KeepsPolicy(const Setting& value, const Options& options) {
  if (options.core_policy == Policy::kDisable) return true;
  return value && placement::Lowercase(placement::Trim(*value)) != "disable";
}

bool KeepsPriority(const Setting& value, const Ask& ask) {
  return value && placement::ParseInteger(*value).value_or(INT64_MIN) >= ask.priority;
}

// What the variable could do, or nothing. An agent's grant would hold against most of these. They
// are refused all the same: the owner expects an effect, and under HAMi's plugin they have one.
std::string Loosening(const std::string& name, const Setting& value, const Ask& ask,
                      const Options& options) {
  const placement::Vendor& vendor = options.placement.vendor;
  if (name == "CUDA_DISABLE_CONTROL") {
    if (!value || placement::ParseBoolean(*value).value_or(false)) return "switch its limits off";
  } else if (name.starts_with("CUDA_DEVICE_MEMORY_LIMIT")) {
    if (!KeepsMemory(value, ask)) return "give it more memory than it asks for in its resources";
  } else if (name.starts_with("CUDA_DEVICE_SM_LIMIT")) {
    if (!KeepsCompute(value, ask)) return "give it more compute than " + vendor.cores_resource;
  } else if (name == kPolicyVariable) {
    if (!KeepsPolicy(value, options)) return "switch its compute limit off";
  } else if (name == kPriorityVariable) {
    if (!KeepsPriority(value, ask)) return "make it more urgent than " + vendor.priority_resource;
  } else if (name == kGrantVariable) {
    if (value != "") return "replace its grant";
  } else if (name == "LD_PRELOAD" && value) {
    for (const char* driver : {"libcuda.so", "libnvidia-ml.so"}) {
      if (value->find(driver) != std::string::npos) return "load the driver ahead of its limits";
    }
  }
  return "";
}

void CheckVariables(const Written& container, const Ask& ask, const Options& options) {
  for (const kube::Field& variable : container.field["env"].Items()) {
    const std::string name = variable["name"].Text();
    const Setting value = SettingOf(variable);
    const std::string effect = Loosening(name, value, ask, options);
    if (effect.empty()) continue;
    std::string problem = value ? Quoted(*value) : "a value that is not written out";
    problem.append(" could ").append(effect).append(WhyNot(options));
    throw Refusal(container.Where("env " + name), problem);
  }
}

// As the runtime reads it, with a slash at the end. In most images /var/run is a link to /run.
std::string Canonical(const std::string& path) {
  std::string plain = std::filesystem::path("/." + ("/" + path) + "/").lexically_normal().string();
  while (plain.starts_with("//")) plain.erase(0, 1);
  return plain.starts_with("/var/run/") ? plain.substr(4) : plain;
}

// A mount above one of these is harmless, since the runtime makes deeper mounts later.
std::vector<std::string> ReservedPaths(const Ask& ask, const Options& options) {
  std::vector<std::string> paths = {"/var/run/nvidia-container-devices"};
  if (ask.cards > 0) {
    paths.insert(paths.end(), {"/etc/ld.so.preload", "/etc/aliquot", "/run/aliquot",
                               "/opt/aliquot/lib/libaliquot.so", options.hook_path + "/vgpu"});
  }
  return paths;
}

void CheckMounts(const Written& container, const Ask& ask, const Options& options) {
  const std::vector<std::string> reserved = ReservedPaths(ask, options);
  const auto check = [&](const char* part, const kube::Field& field) {
    if (!field.present()) return;
    const std::string path = Canonical(field.Text());
    for (const std::string& kept : reserved) {
      if (!path.starts_with(Canonical(kept))) continue;
      throw Refusal(container.Where(part), Quoted(field.Text()) + " would change " + kept +
                                               ", which sets its cards and limits" +
                                               WhyNot(options));
    }
  };
  for (const kube::Field& mount : container.field["volumeMounts"].Items()) {
    check("volumeMounts", mount["mountPath"]);
  }
  for (const kube::Field& device : container.field["volumeDevices"].Items()) {
    check("volumeDevices", device["devicePath"]);
  }
  check("terminationMessagePath", container.field["terminationMessagePath"]);  // A mount too.
}

}  // namespace

void CheckLimitsHold(const Subject& subject, const placement::Request& request,
                     const Options& options) {
  if (MayLoosen(request, options)) return;
  for (size_t i = 0; i < subject.containers.size(); ++i) {
    const Ask& ask = request.containers[i];
    if (ask.cards > 0) CheckVariables(subject.containers[i], ask, options);
    CheckMounts(subject.containers[i], ask, options);
  }
}

void CheckConfinement(const kube::Field& object, const Options& options) {
  const bool swappable =
      object["metadata"]["annotations"][placement::kSwappableKey].Text() == "true";
  if (options.allow_disable_control && !swappable) return;
  const Subject subject(object);
  const placement::Request request = placement::ReadRequest(subject.pod, options.placement);
  if (!request.WantsCards() || MayLoosen(request, options)) return;
  CheckLimitsHold(subject, request, options);
  for (size_t i = 0; i < subject.containers.size(); ++i) {
    if (request.containers[i].cards == 0) continue;
    const std::string& count = options.placement.vendor.count_resource;
    if (!subject.pod.containers[i].limits.contains(count)) {
      throw Refusal(subject.containers[i].Where(count),
                    "must be among the limits, or the kubelet would start it with no grant");
    }
    for (const kube::Field& variable : subject.containers[i].field["env"].Items()) {
      if (variable["name"].Text() != kVisibleDevices) continue;
      throw Refusal(subject.containers[i].Where(std::string("env ") + kVisibleDevices),
                    std::string("would replace the cards it is given") + WhyNot(options));
    }
  }
}

}  // namespace aliquot::admission
