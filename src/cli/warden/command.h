#pragma once

#include "cli/command.h"
#include "core/clock.h"

namespace aliquot::cli::warden {

void AddCommand(CommandLine& line);

const Command::Value& AddResidencyOption(Command& command);

// Throws an Error if the value is no such time.
Nanos ParseResidency(const Command::Value& value);

// Starts a warden for the tenant, unless it has one. It is no child of the caller's, is started
// again if it dies, and ends with the tenant. Call it before the environment becomes the tenant's.
void StartDetached(Machine& machine, const std::string& name, const Command::Value& residency);

}  // namespace aliquot::cli::warden
