// Words for what is wrong with the driver. Each "Why" completes "waiting for".
#pragma once

#include <string>
#include <vector>

#include "driver/nvml_types.h"

namespace aliquot::agent::cards {

// Looks at the kernel's modules and the PCI bus to tell which step of the installation is missing.
std::string WhyNoLibrary(const std::vector<std::string>& roots, const std::string& system_root);

std::string WhyNotInitialised(const std::string& library, nvml::nvmlReturn_t result);

std::string Describe(nvml::nvmlReturn_t result);

// Without its end. Empty if the file cannot be read.
std::string FirstLine(const std::string& path);

}  // namespace aliquot::agent::cards
