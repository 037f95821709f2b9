#pragma once

#include <chrono>
#include <stdexcept>
#include <string>

namespace aliquot::kubectl {

class BadUsage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Arguments {
  std::string command;  // "status", "why", "help" or "version".
  std::string pod = {};
  std::string name_space = {};
  std::string node = {};
  std::string by = {};  // "node", "namespace" or "pod".
  bool json = false;
  std::string kubeconfig = {};
  std::string context = {};
  std::chrono::seconds timeout{30};
};

// Throws BadUsage.
Arguments ParseArguments(int argc, char** argv);

extern const char* const kHelp;

}  // namespace aliquot::kubectl
