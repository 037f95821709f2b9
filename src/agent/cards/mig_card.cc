#include "agent/cards/mig_card.h"

#include "agent/cards/diagnosis.h"
#include "agent/cards/meter.h"
#include "driver/find_card.h"

namespace aliquot::agent::cards {
namespace {

using namespace nvml;

void Expect(nvmlReturn_t result, const std::string& step) {
  if (result == NVML_SUCCESS) return;
  std::string reason = Describe(result);
  if (result == kInUse) reason = "another program has the card open";
  if (result == kInsufficientResources) reason = "the card has no room for it";
  throw std::runtime_error("cannot " + step + ": " + reason);
}

// A driver refuses the number of a profile that is newer than it is.
bool IsNoProfile(nvmlReturn_t result) {
  return result == NVML_ERROR_NOT_SUPPORTED || result == NVML_ERROR_INVALID_ARGUMENT;
}

// Names of profiles and of devices both end in "MIG 3g.20gb". Empty for any other.
std::string ProfileIn(std::string_view name) {
  constexpr std::string_view kMark = "MIG ";
  const size_t at = name.rfind(kMark);
  return at == std::string_view::npos ? "" : std::string(name.substr(at + kMark.size()));
}

placement::Span SpanOf(const nvmlGpuInstancePlacement_t& place) {
  if (place.size == 0 || uint64_t{place.start} + place.size > placement::kMaxSegments) {
    throw std::runtime_error("the driver names a place that lies outside the card");
  }
  return {static_cast<int>(place.start), static_cast<int>(place.size)};
}

// Not being able to tell must not pass for there being none.
std::vector<nvmlProcessInfo_v2_t> ComputeProcesses(const driver::NvmlApi& api,
                                                   nvmlDevice_t device) {
  unsigned count = 4096;
  std::vector<nvmlProcessInfo_v2_t> processes(count);
  Expect(api.nvmlDeviceGetComputeRunningProcesses_v2(device, &count, processes.data()),
         "list the card's processes");
  processes.resize(count);
  return processes;
}

}  // namespace

MigCard::MigCard(const Nvml& nvml, const std::string& uuid) : api_(nvml.api()), mig_(nvml.mig()) {
  Expect(driver::FindCard(api_, uuid.c_str(), device_), "find the card");
}

MigLayout MigCard::Read() const {
  MigLayout layout = {Profiles(), {}};
  if (layout.profiles.empty()) return layout;
  const std::vector<MigDevice> devices = Devices();
  for (const MigProfile& profile : layout.profiles) {
    std::vector<nvmlGpuInstance_t> handles(static_cast<size_t>(profile.most));
    auto count = static_cast<unsigned>(handles.size());
    Expect(mig_.nvmlDeviceGetGpuInstances(device_, profile.id, handles.data(), &count),
           "list the instances of " + profile.name);
    handles.resize(count);
    for (nvmlGpuInstance_t handle : handles) {
      nvmlGpuInstanceInfo_t info = {};
      Expect(mig_.nvmlGpuInstanceGetInfo(handle, &info), "read an instance of " + profile.name);
      GpuInstance instance = {
          {profile.name, SpanOf(info.placement)}, info.id, profile.memory_mib, {}};
      for (MigDevice device : devices) {
        if (device.profile.empty()) device.profile = profile.name;
        if (device.gpu_instance == info.id) instance.devices.push_back(device);
      }
      layout.instances.push_back(std::move(instance));
    }
  }
  std::ranges::sort(layout.instances, {}, [](const GpuInstance& each) { return each.place.span; });
  return layout;
}

MigDevice MigCard::Create(const placement::Instance& place) const {
  const MigLayout layout = Read();
  const auto profile = std::ranges::find(layout.profiles, place.profile, &MigProfile::name);
  if (profile == layout.profiles.end()) {
    throw std::runtime_error("the card has no profile " + place.profile);
  }
  nvmlGpuInstance_t instance = nullptr;
  const auto found = std::ranges::find(layout.instances, place, &GpuInstance::place);
  if (found == layout.instances.end()) {
    const nvmlGpuInstancePlacement_t where = {static_cast<unsigned>(place.span.start),
                                              static_cast<unsigned>(place.span.size)};
    Expect(mig_.nvmlDeviceCreateGpuInstanceWithPlacement(device_, profile->id, &where, &instance),
           "make an instance of " + place.profile);
  } else if (found->devices.empty()) {
    Expect(mig_.nvmlDeviceGetGpuInstanceById(device_, found->id, &instance), "find the instance");
  } else {
    return found->devices.front();
  }

  const auto computes = ComputeProfiles(instance);
  const auto largest = std::ranges::max_element(computes, {}, [](const auto& each) {
    return std::pair(each.sliceCount, each.multiprocessorCount);
  });
  if (largest == computes.end()) throw std::runtime_error("the instance has no compute profile");
  nvmlComputeInstance_t compute = nullptr;
  Expect(mig_.nvmlGpuInstanceCreateComputeInstance(instance, largest->id, &compute),
         "make a compute instance in " + place.profile);
  for (const GpuInstance& made : Read().instances) {
    if (made.place == place && !made.devices.empty()) return made.devices.front();
  }
  throw std::runtime_error("the driver does not list the instance that it has made");
}

// The driver refuses a busy compute instance by itself, but not that one's idle neighbours.
bool MigCard::Destroy(unsigned gpu_instance) const {
  if (HasProcessesIn(gpu_instance)) return false;
  nvmlGpuInstance_t instance = nullptr;
  Expect(mig_.nvmlDeviceGetGpuInstanceById(device_, gpu_instance, &instance), "find the instance");
  for (const nvmlComputeInstanceProfileInfo_t& profile : ComputeProfiles(instance)) {
    std::vector<nvmlComputeInstance_t> computes(profile.instanceCount);
    unsigned count = profile.instanceCount;
    Expect(mig_.nvmlGpuInstanceGetComputeInstances(instance, profile.id, computes.data(), &count),
           "list the compute instances");
    computes.resize(count);
    for (nvmlComputeInstance_t compute : computes) {
      const nvmlReturn_t result = mig_.nvmlComputeInstanceDestroy(compute);
      if (result == kInUse) return false;
      Expect(result, "destroy a compute instance");
    }
  }
  Expect(mig_.nvmlGpuInstanceDestroy(instance), "destroy the instance");
  return true;
}

bool MigCard::HasProcesses() const {
  return !ComputeProcesses(api_, device_).empty() || !ProcessBytes(api_, device_).empty();
}

void MigCard::SetMode(bool mig) const {
  const std::string step = mig ? "switch MIG mode on" : "switch MIG mode off";
  nvmlReturn_t activation = NVML_SUCCESS;
  Expect(mig_.nvmlDeviceSetMigMode(device_, mig ? 1 : 0, &activation), step);
  Expect(activation, step);
}

std::vector<MigProfile> MigCard::Profiles() const {
  std::vector<MigProfile> profiles;
  for (unsigned number = 0; number < kGpuProfileCount; ++number) {
    nvmlGpuInstanceProfileInfo_v2_t info = {};
    info.version = StructVersion<nvmlGpuInstanceProfileInfo_v2_t>(2);
    const nvmlReturn_t result = mig_.nvmlDeviceGetGpuInstanceProfileInfoV(device_, number, &info);
    if (IsNoProfile(result)) continue;
    Expect(result, "read the MIG profiles");
    if (info.instanceCount == 0 || info.memorySizeMB == 0) continue;
    const std::string name = ProfileIn(info.name);
    MigProfile profile = {name.empty() ? info.name : name,
                          info.id,
                          info.sliceCount,
                          info.multiprocessorCount,
                          static_cast<int64_t>(info.memorySizeMB),
                          info.instanceCount,
                          {}};
    std::vector<nvmlGpuInstancePlacement_t> places;
    unsigned count = 0;
    const auto list = mig_.nvmlDeviceGetGpuInstancePossiblePlacements_v2;
    Expect(list(device_, info.id, nullptr, &count), "count the places of " + profile.name);
    places.resize(count);
    Expect(list(device_, info.id, places.data(), &count), "read the places of " + profile.name);
    std::ranges::transform(places, std::back_inserter(profile.placements), SpanOf);
    profiles.push_back(std::move(profile));
  }
  return profiles;
}

std::vector<MigDevice> MigCard::Devices() const {
  unsigned most = 0;
  Expect(mig_.nvmlDeviceGetMaxMigDeviceCount(device_, &most), "count the MIG devices");
  std::vector<MigDevice> devices;
  for (unsigned index = 0; index < most; ++index) {
    nvmlDevice_t handle = nullptr;
    const nvmlReturn_t result = mig_.nvmlDeviceGetMigDeviceHandleByIndex(device_, index, &handle);
    if (result == NVML_ERROR_NOT_FOUND || result == NVML_ERROR_INVALID_ARGUMENT) continue;
    const std::string step = "read MIG device " + std::to_string(index);
    Expect(result, step);
    MigDevice& device = devices.emplace_back();
    Expect(mig_.nvmlDeviceGetGpuInstanceId(handle, &device.gpu_instance), step);
    Expect(mig_.nvmlDeviceGetComputeInstanceId(handle, &device.compute_instance), step);
    char text[kUuidBufferSize] = {};
    Expect(api_.nvmlDeviceGetUUID(handle, text, sizeof text), step);
    device.uuid = text;
    if (api_.nvmlDeviceGetName(handle, text, sizeof text) == NVML_SUCCESS) {
      device.profile = ProfileIn(text);
    }
  }
  return devices;
}

std::vector<nvmlComputeInstanceProfileInfo_t> MigCard::ComputeProfiles(
    nvmlGpuInstance_t instance) const {
  std::vector<nvmlComputeInstanceProfileInfo_t> profiles;
  for (unsigned number = 0; number < kComputeProfileCount; ++number) {
    nvmlComputeInstanceProfileInfo_t info = {};
    const nvmlReturn_t result =
        mig_.nvmlGpuInstanceGetComputeInstanceProfileInfo(instance, number, kSharedEngines, &info);
    if (IsNoProfile(result)) continue;
    Expect(result, "read the compute profiles");
    if (info.instanceCount != 0) profiles.push_back(info);
  }
  return profiles;
}

bool MigCard::HasProcessesIn(unsigned gpu_instance) const {
  const auto processes = ComputeProcesses(api_, device_);
  return std::ranges::count(processes, gpu_instance, &nvmlProcessInfo_v2_t::gpuInstanceId) != 0;
}

}  // namespace aliquot::agent::cards
