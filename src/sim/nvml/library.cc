#include "sim/nvml/library.h"

#include <pthread.h>
#include <unistd.h>

#include <cstdlib>

#include "sim/procfs.h"

namespace aliquot::sim {
namespace {

std::mutex mutex;
Library* library = nullptr;  // Never freed: programs call NVML while they exit.
char handles[kMaxCards];

// NVML goes on working in a child, which may be in a new PID namespace.
void AfterFork() {
  new (&mutex) std::mutex;
  new (&library->foreign_pids) std::map<MemberId, uint32_t>;
  library->pid_namespace = PidNamespaceOf("/proc/self");
}

void ReadConditions() {
  const Settings& settings = library->settings();
  std::string text =
      settings.conditions_path.empty() ? "" : ReadFile(settings.conditions_path).value_or("");
  if (text != library->conditions_text) {
    library->conditions = Conditions::Parse(text, settings.cards, [&](const std::string& problem) {
      SetupError(settings.conditions_path + ":" + problem).Print();
    });
    library->conditions_text = std::move(text);
  }
}

// A hang keeps the library's lock, as a stuck driver keeps its own.
nvmlReturn_t ReachDriver() {
  for (ReadConditions(); library->conditions.hang; ReadConditions()) usleep(10'000);
  if (library->conditions.no_driver) return NVML_ERROR_DRIVER_NOT_LOADED;
  return library->conditions.mismatch ? NVML_ERROR_LIB_RM_VERSION_MISMATCH : NVML_SUCCESS;
}

nvmlReturn_t Initialise() {
  const std::lock_guard lock(mutex);
  if (library == nullptr) {
    library = new Library;
    pthread_atfork(nullptr, nullptr, AfterFork);
  }
  if (library->init_count == 0) {
    try {
      library->machine = std::make_unique<Machine>(Settings::OfThisProcess());
    } catch (const SetupError& error) {
      error.Print();
      return NVML_ERROR_DRIVER_NOT_LOADED;
    }
    library->pid_namespace = PidNamespaceOf("/proc/self");
    library->foreign_pids.clear();
  }
  if (const nvmlReturn_t result = ReachDriver()) {
    if (library->init_count == 0) library->machine.reset();
    return result;
  }
  ++library->init_count;
  return NVML_SUCCESS;
}

const char* DriverVersion(const Library& library) {
  return library.machine->settings().pids == PidView::kHost ? "550.127.05" : "580.178.04";
}

}  // namespace

nvmlReturn_t WithLibrary(Outputs outputs, const std::function<nvmlReturn_t(Library&)>& body) {
  const std::lock_guard lock(mutex);
  if (library == nullptr || library->init_count == 0) return NVML_ERROR_UNINITIALIZED;
  for (const void* output : outputs) {
    if (output == nullptr) return NVML_ERROR_INVALID_ARGUMENT;
  }
  const nvmlReturn_t reached = ReachDriver();
  return reached == NVML_SUCCESS ? body(*library) : reached;
}

nvmlReturn_t WithCard(nvmlDevice_t device, Outputs outputs,
                      const std::function<nvmlReturn_t(Library&, unsigned card)>& body) {
  return WithLibrary(outputs, [&](Library& library) {
    for (const unsigned card : library.settings().visible) {
      if (HandleOf(card) != device) continue;
      const nvmlReturn_t failure = library.conditions.cards[card].failure;
      return failure != NVML_SUCCESS ? failure : body(library, card);
    }
    return NVML_ERROR_INVALID_ARGUMENT;
  });
}

nvmlReturn_t WithQuery(Query query, nvmlDevice_t device, Outputs outputs,
                       const std::function<nvmlReturn_t(Library&, unsigned card)>& body) {
  return WithCard(device, outputs, [&](Library& library, unsigned card) {
    const bool supported = !library.conditions.cards[card].unsupported.contains(query);
    return supported ? body(library, card) : NVML_ERROR_NOT_SUPPORTED;
  });
}

nvmlPciInfo_t PciInfoOfBus(unsigned bus) {
  nvmlPciInfo_t info = {};
  info.bus = bus;
  snprintf(info.busIdLegacy, sizeof info.busIdLegacy, "0000:%02X:00.0", static_cast<uint8_t>(bus));
  snprintf(info.busId, sizeof info.busId, "00000000:%02X:00.0", static_cast<uint8_t>(bus));
  return info;
}

nvmlDevice_t HandleOf(unsigned card) { return reinterpret_cast<nvmlDevice_t>(&handles[card]); }

nvmlReturn_t CopyText(std::string_view text, char* buffer, unsigned size) {
  if (text.size() >= size) return NVML_ERROR_INSUFFICIENT_SIZE;
  buffer[text.copy(buffer, text.size())] = '\0';
  return NVML_SUCCESS;
}

}  // namespace aliquot::sim

namespace aliquot::nvml {

using namespace sim;

nvmlReturn_t nvmlInit() { return Initialise(); }
nvmlReturn_t nvmlInit_v2() { return Initialise(); }
nvmlReturn_t nvmlInitWithFlags(unsigned /*flags*/) { return Initialise(); }

nvmlReturn_t nvmlShutdown() {
  const std::lock_guard lock(mutex);
  if (library == nullptr || library->init_count == 0) return NVML_ERROR_UNINITIALIZED;
  if (--library->init_count == 0) library->machine.reset();
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char* text, unsigned size) {
  return WithLibrary(
      {text}, [&](Library& library) { return CopyText(DriverVersion(library), text, size); });
}

nvmlReturn_t nvmlSystemGetNVMLVersion(char* text, unsigned size) {
  return WithLibrary({text}, [&](Library& library) {
    return CopyText(std::to_string(kCudaVersion / 1000) + "." + DriverVersion(library), text, size);
  });
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion(int* version) {
  if (version == nullptr) return NVML_ERROR_INVALID_ARGUMENT;
  *version = kCudaVersion;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int* version) {
  return nvmlSystemGetCudaDriverVersion(version);
}

const char* nvmlErrorString(nvmlReturn_t result) {
  static constexpr std::pair<nvmlReturn_t, const char*> kTexts[] = {
      {NVML_SUCCESS, "Success"},
      {NVML_ERROR_UNINITIALIZED, "Uninitialized"},
      {NVML_ERROR_INVALID_ARGUMENT, "Invalid Argument"},
      {NVML_ERROR_NOT_SUPPORTED, "Not Supported"},
      {NVML_ERROR_NO_PERMISSION, "Insufficient Permissions"},
      {NVML_ERROR_NOT_FOUND, "Not Found"},
      {NVML_ERROR_INSUFFICIENT_SIZE, "Insufficient Size"},
      {NVML_ERROR_DRIVER_NOT_LOADED, "Driver Not Loaded"},
      {NVML_ERROR_TIMEOUT, "Timeout"},
      {NVML_ERROR_GPU_IS_LOST, "GPU is lost"},
      {NVML_ERROR_LIBRARY_NOT_FOUND, "NVML Shared Library Not Found"},
      {NVML_ERROR_FUNCTION_NOT_FOUND, "Function Not Found"},
      {NVML_ERROR_MEMORY, "Insufficient Memory"},
      {NVML_ERROR_LIB_RM_VERSION_MISMATCH, "Driver/library version mismatch"},
      {kResetRequired, "GPU requires reset"},
      {kInUse, "In use by another client"},
      {kInsufficientResources, "Insufficient Resources"},
      {NVML_ERROR_ARGUMENT_VERSION_MISMATCH, "Argument Version Mismatch"},
  };
  for (const auto& [code, text] : kTexts) {
    if (code == result) return text;
  }
  return "Unknown Error";
}

}  // namespace aliquot::nvml
