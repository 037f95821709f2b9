#include "agent/cdi/mig_capabilities.h"

#include <fstream>

#include "core/text.h"

namespace aliquot::agent::cdi {
namespace {

// From the line that has the name and a number, in either order.
int NumberBeside(const std::string& name, const std::string& file, const Host& host) {
  std::ifstream lines(host.whole.Outside(file));
  for (std::string line; std::getline(lines, line);) {
    std::string_view second = Trim(line);
    const std::string_view first = TakeUntil(second, ' ');
    if (first != name && second != name) continue;
    if (const auto number = ParseInteger(first == name ? second : first)) {
      return static_cast<int>(*number);
    }
  }
  throw Missing(name + " in the host's " + file);
}

}  // namespace

std::map<std::string, DeviceNumbers> MigCapabilities(const std::string& card_node,
                                                     const cards::MigDevice& device,
                                                     const Host& host) {
  const std::string card_minor = card_node.substr(card_node.find_last_not_of("0123456789") + 1);
  const std::string outer = "gpu" + card_minor + "/gi" + std::to_string(device.gpu_instance);
  const std::string inner = outer + "/ci" + std::to_string(device.compute_instance);
  const int major = NumberBeside("nvidia-caps", "/proc/devices", host);
  std::map<std::string, DeviceNumbers> nodes;
  for (const std::string& instance : {outer, inner}) {
    const int minor =
        NumberBeside(instance + "/access", "/proc/driver/nvidia-caps/mig-minors", host);
    nodes["/dev/nvidia-caps/nvidia-cap" + std::to_string(minor)] = {major, minor};
  }
  return nodes;
}

}  // namespace aliquot::agent::cdi
