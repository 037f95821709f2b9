#include "agent/cards/diagnosis.h"

#include <fstream>

#include "driver/api.h"
#include "tenant/files.h"

namespace aliquot::agent::cards {
namespace {

using namespace nvml;

// Of nvmlReturn_t.
constexpr std::pair<unsigned, const char*> kMeanings[] = {
    {3, "not supported"},
    {4, "no permission"},
    {8, "a power cable is not properly attached"},
    {9, "the kernel module is not loaded"},
    {10, "the driver timed out"},
    {11, "the kernel has found a problem with a card's interrupts"},
    {13, "the library lacks the function"},
    {14, "its infoROM is corrupted"},
    {15, "it has fallen off the bus"},
    {16, "the card must be reset, or the node restarted"},
    {17, "the operating system or a cgroup blocks the device"},
    {18, "the library and the kernel module differ in version"},
    {20, "out of memory"},
    {27, "the system is not ready"},
    {28, "no card was found"}};

// False also where the bus cannot be seen.
bool BusLacksCards(const std::string& system_root) {
  constexpr std::string_view kNvidia = "0x10de";
  constexpr std::string_view kDisplayClass = "0x03";
  const std::string bus = system_root + "/sys/bus/pci/devices/";
  bool has_devices = false;
  bool has_card = false;
  tenant::ForEachEntry(Path(bus), [&](std::string_view name) {
    const std::string device = bus + std::string(name);
    has_devices = true;
    has_card = FirstLine(device + "/vendor") == kNvidia &&
               FirstLine(device + "/class").starts_with(kDisplayClass);
    return !has_card;
  });
  return has_devices && !has_card;
}

}  // namespace

std::string WhyNoLibrary(const std::vector<std::string>& roots, const std::string& system_root) {
  std::string absent = std::string(driver::kNvmlLibrary) + " is not on the loader's path";
  for (const std::string& root : roots) {
    if (!root.empty()) absent += " or under " + root;
  }
  if (!FirstLine(system_root + "/proc/driver/nvidia/version").empty()) {
    return "NVIDIA's libraries: the kernel module is loaded, but " + absent +
           ". Run the agent with NVIDIA's runtime class, or set --nvidia-driver-root";
  }
  if (BusLacksCards(system_root)) {
    return "an NVIDIA card: the PCI bus has none, and " + absent +
           ". Keep the agent off this node, or use --simulate";
  }
  return "NVIDIA's driver: its kernel module is not loaded, and " + absent;
}

std::string WhyNotInitialised(const std::string& library, nvmlReturn_t result) {
  switch (result) {
    case NVML_ERROR_DRIVER_NOT_LOADED:
      return "NVIDIA's kernel module: " + library + " says that it is not loaded";
    case NVML_ERROR_LIB_RM_VERSION_MISMATCH:
      return "a kernel module of the same version as " + library +
             ". Finish the driver's upgrade, or restart the node";
    case NVML_ERROR_NO_PERMISSION:
      return "access to /dev/nvidiactl. Run the agent privileged, or with NVIDIA's runtime class";
    default:
      return "a driver that starts: " + library + " says: " + Describe(result);
  }
}

std::string Describe(nvmlReturn_t result) {
  for (const auto& [number, meaning] : kMeanings) {
    if (number == result) return meaning;
  }
  return "NVML error " + std::to_string(result);
}

std::string FirstLine(const std::string& path) {
  std::ifstream file(path);
  std::string line;
  std::getline(file, line);
  return line;
}

}  // namespace aliquot::agent::cards
