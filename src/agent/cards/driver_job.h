#pragma once

#include <functional>

namespace aliquot::agent::cards {

class Nvml;

// Work for the driver's thread. It may outlive whoever waits for it, so it owns all that it uses.
struct DriverJob {
  std::function<void(const Nvml*)> run;  // Is given null while the driver is not open.

  // It may reset a card. The agent listens for no Xids meanwhile, and opens NVML anew afterwards.
  bool resets = false;
};

}  // namespace aliquot::agent::cards
