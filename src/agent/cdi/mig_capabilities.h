// The nodes in /dev/nvidia-caps, which give a process the right to use a MIG device.
#pragma once

#include "agent/cards/mig.h"
#include "agent/cdi/host.h"

namespace aliquot::agent::cdi {

// By number, since nothing makes them on the host for an instance that the agent has made.
// `card_node` is as "/dev/nvidia0". Throws Missing.
std::map<std::string, DeviceNumbers> MigCapabilities(const std::string& card_node,
                                                     const cards::MigDevice& device,
                                                     const Host& host);

}  // namespace aliquot::agent::cdi
