#pragma once

#include <chrono>
#include <optional>
#include <stdexcept>
#include <string>

#include "cli/quantities.h"
#include "manual/manual.h"

namespace aliquot::kubectl {

class BadUsage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Arguments {
  std::string command;  // "status", "why", "set", "help" or "version".
  std::string pod = {};
  std::string name_space = {};
  std::string node = {};
  std::string by = {};  // "node", "namespace" or "pod".
  bool json = false;
  std::string kubeconfig = {};
  std::string context = {};
  std::chrono::seconds timeout{30};  // For each call.

  // Of set.
  std::string container = {};
  std::optional<cli::MemoryAmount> memory = {};
  std::optional<int64_t> compute = {};
  std::chrono::seconds patience{30};  // 0: do not wait.
};

// Throws BadUsage, or cli::Error for an amount that cannot be read.
Arguments ParseArguments(int argc, char** argv);

manual::Command DescribeProgram();
std::string Help();

}  // namespace aliquot::kubectl
