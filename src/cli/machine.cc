#include "cli/machine.h"

#include <dlfcn.h>

#include <span>

#include "cli/error.h"
#include "cli/install.h"
#include "driver/card_memory.h"
#include "program/environment.h"
#include "tenant/folder.h"

namespace aliquot::cli {
namespace {

using namespace nvml;

constexpr const char* kSimulateHint =
    "To try Aliquot without a GPU, add --simulate 2x24GiB, the same for every command";

// Called from here rather than passed by address, so that a preloaded dlsym sees an ordinary call.
void* FindSymbol(void* library, const char* name) { return dlsym(library, name); }

std::string Describe(void* library, nvmlReturn_t result) {
  const auto describe =
      reinterpret_cast<const char* (*)(nvmlReturn_t)>(dlsym(library, "nvmlErrorString"));
  return describe != nullptr ? describe(result) : "error " + std::to_string(result);
}

bool HasMig(void* library, nvmlDevice_t card) {
  const auto get_mode = reinterpret_cast<nvmlReturn_t (*)(nvmlDevice_t, unsigned*, unsigned*)>(
      dlsym(library, "nvmlDeviceGetMigMode"));
  unsigned current = 0;
  unsigned pending = 0;
  return get_mode != nullptr && get_mode(card, &current, &pending) == NVML_SUCCESS && current != 0;
}

// Fills in the handle and the sizes of the card with that index, and `uuid`.
nvmlReturn_t Reach(const driver::NvmlApi& api, Card& card, std::span<char> uuid) {
  nvmlReturn_t result = api.nvmlDeviceGetHandleByIndex_v2(card.index, &card.handle);
  if (result != NVML_SUCCESS) return result;
  result = api.nvmlDeviceGetUUID(card.handle, uuid.data(), static_cast<unsigned>(uuid.size()));
  if (result != NVML_SUCCESS) return result;
  if (const auto memory = driver::ReadCardMemory(api, card.handle)) {
    card.total_bytes = memory->usable;
    card.free_bytes = memory->free;
    return NVML_SUCCESS;
  }
  // A lost card may still have a handle and a UUID. Sound ones, as with MIG, refuse in other ways.
  nvmlMemory_t memory{};
  const bool lost = api.nvmlDeviceGetMemoryInfo(card.handle, &memory) == NVML_ERROR_GPU_IS_LOST;
  return lost ? NVML_ERROR_GPU_IS_LOST : NVML_SUCCESS;
}

}  // namespace

Machine::Machine(const std::optional<std::string>& simulate)
    : runtime_(tenant::RuntimeDirectory()) {
  if (!simulate) return;
  simulation_.emplace(*simulate, runtime_);
  Say("using simulated cards (" + *simulate + "), not a GPU");
}

bool Machine::simulated() const {
  return simulation_ || (!Variable(kSimulatedCardsVariable).empty() &&
                         Variable("LD_LIBRARY_PATH").find("aliquot/sim") != std::string::npos);
}

void* Machine::Open(const char* library) const {
  const std::string file = simulation_ ? SimulatorFolder() + "/" + library : library;
  if (void* handle = dlopen(file.c_str(), RTLD_NOW)) return handle;
  const std::string cause = dlerror();
  if (simulation_) throw Error("cannot load the simulated driver: " + cause);
  throw Error("no NVIDIA driver found (" + cause + "). " + kSimulateHint);
}

const driver::NvmlApi& Machine::nvml() {
  if (nvml_) return *nvml_;
  driver::NvmlApi api;
  nvml_library_ = Open(driver::kNvmlLibrary);
  api.Resolve(nvml_library_, FindSymbol);
  if (const nvmlReturn_t result = api.nvmlInit_v2(); result != NVML_SUCCESS) {
    const std::string failure = "cannot start NVML: " + Describe(nvml_library_, result);
    throw Error(simulated() ? failure : failure + ". " + kSimulateHint);
  }
  return nvml_.emplace(api);
}

void Machine::CloseNvml() {
  if (nvml_) nvml_->nvmlShutdown();
  nvml_.reset();
}

const driver::CudaApi& Machine::cuda() {
  if (cuda_ready_) return cuda_;
  cuda_.Resolve(Open(driver::kCudaLibrary), FindSymbol);
  Require(cuda_.cuInit(0), "start CUDA");
  cuda_ready_ = true;
  return cuda_;
}

void Machine::Require(cuda::CUresult result, const std::string& action) const {
  if (result == cuda::CUDA_SUCCESS) return;
  const char* reason = nullptr;
  cuda_.cuGetErrorString(result, &reason);
  throw Error("cannot " + action + ": " +
              (reason != nullptr ? reason : "CUDA error " + std::to_string(result)));
}

CardList Machine::ListCards() {
  const driver::NvmlApi& api = nvml();
  unsigned count = 0;
  if (const nvmlReturn_t result = api.nvmlDeviceGetCount_v2(&count); result != NVML_SUCCESS) {
    throw Error("cannot count the cards: " + Describe(nvml_library_, result));
  }
  CardList list;
  for (unsigned index = 0; index < count; ++index) {
    Card card;
    card.index = index;
    char text[kUuidBufferSize] = {};
    const nvmlReturn_t result = Reach(api, card, text);
    if (result == NVML_ERROR_NO_PERMISSION) continue;
    if (result != NVML_SUCCESS) {
      list.failures.push_back("GPU " + std::to_string(index) +
                              " does not answer: " + Describe(nvml_library_, result));
      continue;
    }
    const std::optional<Uuid> uuid = Uuid::Parse(text);
    if (!uuid) continue;
    card.uuid = *uuid;
    if (api.nvmlDeviceGetName(card.handle, text, sizeof text) == NVML_SUCCESS) card.name = text;
    card.has_mig = HasMig(nvml_library_, card.handle);
    list.cards.push_back(std::move(card));
  }
  return list;
}

std::vector<CardProcess> Machine::Processes(const Card& card) {
  const driver::NvmlApi& api = nvml();
  const auto list = driver::Has(api.nvmlDeviceGetComputeRunningProcesses_v3)
                        ? api.nvmlDeviceGetComputeRunningProcesses_v3
                        : api.nvmlDeviceGetComputeRunningProcesses_v2;
  std::vector<nvmlProcessInfo_v2_t> entries;
  unsigned count = 0;
  nvmlReturn_t result = NVML_ERROR_INSUFFICIENT_SIZE;
  for (int attempt = 0; attempt < 4 && result == NVML_ERROR_INSUFFICIENT_SIZE; ++attempt) {
    count = 2 * count + 64;
    entries.resize(count);
    result = list(card.handle, &count, entries.data());
  }
  entries.resize(result == NVML_SUCCESS ? count : 0);
  std::vector<CardProcess> processes;
  processes.reserve(entries.size());
  for (const nvmlProcessInfo_v2_t& entry : entries) {
    const bool known = entry.usedGpuMemory != kValueNotAvailable;
    processes.push_back({entry.pid, known ? entry.usedGpuMemory : 0});
  }
  return processes;
}

}  // namespace aliquot::cli
