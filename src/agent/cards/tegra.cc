#include "agent/cards/tegra.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>

#include "agent/cards/diagnosis.h"
#include "agent/cards/root.h"
#include "core/uuid.h"
#include "placement/inventory.h"

namespace aliquot::agent::cards {
namespace {

std::string DescribeCuda(cuda::CUresult result) { return "CUDA error " + std::to_string(result); }

// The UUID must be CUDA's, since the library finds a card's grant by that.
SeenCard SeeThroughCuda(const driver::CudaApi& api, int index) {
  SeenCard card;
  card.index = index;
  cuda::CUdevice device = 0;
  cuda::CUuuid bytes = {};
  char name[256] = {};
  size_t total = 0;
  cuda::CUresult result = api.cuDeviceGet(&device, index);
  if (result == cuda::CUDA_SUCCESS) result = api.cuDeviceGetUuid(&bytes, device);
  if (result == cuda::CUDA_SUCCESS) result = api.cuDeviceGetName(name, sizeof name - 1, device);
  if (result == cuda::CUDA_SUCCESS) result = api.cuDeviceTotalMem_v2(&total, device);
  if (result != cuda::CUDA_SUCCESS) {
    card.silence = DescribeCuda(result);
    return card;
  }
  Uuid uuid;
  std::memcpy(uuid.bytes.data(), &bytes, uuid.bytes.size());
  card.uuid = uuid.ToText().c_str();
  card.name = name;
  card.memory_bytes = total;
  card.memory_is_hosts = true;
  return card;
}

}  // namespace

bool IsTegra(const DriverPlaces& places) {
  if (!places.only_library.empty()) return false;
  const auto has_release = [](const std::string& root) {
    return Root(root).Resolve("/etc/nv_tegra_release").has_value();
  };
  const std::string family = FirstLine(places.system_root + "/sys/devices/soc0/family");
  // A server with a Grace processor may be of that family too, but has no GPU on the chip.
  const bool has_gpu = Root(places.system_root + "/").Resolve("/dev/nvmap").has_value();
  return (EqualsIgnoringCase(family, "tegra") && has_gpu) ||
         std::ranges::any_of(places.roots, has_release);
}

Tegra::Tegra(const DriverPlaces& places) {
  std::string first_problem;
  for (const std::string& file : LibraryFiles(places.roots, driver::kCudaLibrary)) {
    std::string problem;
    if (void* library = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
      api_.Resolve(library, dlsym);
      const cuda::CUresult result = api_.cuInit(0);
      if (result == cuda::CUDA_SUCCESS) return;
      problem = file + " says: " + DescribeCuda(result);
    } else {
      problem = dlerror();
    }
    if (first_problem.empty()) first_problem = problem;
  }
  throw DriverMissing("Tegra's CUDA driver: " + first_problem +
                      ". Run the agent with NVIDIA's runtime class");
}

Survey Tegra::TakeSurvey() const {
  int count = 0;
  if (const cuda::CUresult result = api_.cuDeviceGetCount(&count)) {
    throw DriverMissing("a driver that can count its cards: " + DescribeCuda(result));
  }
  if (count == 0) throw DriverMissing("an NVIDIA card: the driver is loaded, but shows none");

  Survey survey;
  survey.platform = Platform::kTegra;
  int version = 0;
  api_.cuDriverGetVersion(&version);
  survey.driver_version =
      Text<32>::Format("CUDA %d.%d", version / 1000, version % 1000 / 10).c_str();
  for (int index = 0; index < std::min<int>(count, placement::kMaxCardsPerNode); ++index) {
    survey.cards.push_back(SeeThroughCuda(api_, index));
  }
  return survey;
}

}  // namespace aliquot::agent::cards
