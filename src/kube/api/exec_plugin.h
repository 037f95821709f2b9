#pragma once

#include "kube/api/credentials.h"

namespace aliquot::kube::api {

// Asks the plugin for credentials, and returns them with `authority`. Its errors go to our stderr,
// where a user can read its prompts. Throws ConfigError.
Secrets RunExecPlugin(const ExecPlugin& plugin, const Config& config, const std::string& authority,
                      std::chrono::steady_clock::time_point deadline, const std::stop_token& stop);

}  // namespace aliquot::kube::api
