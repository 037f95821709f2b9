// What --simulate sets up: simulated cards for the agent, and the same ones for containers.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace aliquot::agent::cards {

struct SimulationOptions {
  std::string cards;  // COUNTxSIZE.
  std::string node_name;
  std::string install_dir;  // On the host, for files that never change: HOOK_PATH/aliquot.
  std::string runtime_dir;  // On the host, for the state that all processes share.
  std::string library_dir;  // Empty for ../lib/aliquot/sim beside this program.
};

// What a container needs in place of the NVIDIA runtime's work.
struct Injection {
  struct Mount {
    std::string container_path;
    std::string host_path;
    bool read_only = true;
  };

  std::vector<Mount> mounts;
  std::map<std::string, std::string> variables;
};

class Simulation {
 public:
  // Installs the libraries and sets the simulator's variables in this process, so make it before
  // any thread starts. Throws std::runtime_error, with a line for the user.
  explicit Simulation(SimulationOptions options);

  // For WatcherOptions::simulated_library.
  const std::string& nvml_library() const { return nvml_library_; }

  // For a container that is to see only these cards or MIG devices. Thread safe. Throws
  // std::runtime_error.
  Injection ForContainer(const std::vector<std::string>& uuids) const;

 private:
  std::string folder_;
  std::map<std::string, std::string> machine_;  // The variables that every process must agree on.
  std::string cuda_library_;
  std::string nvml_library_;
  std::string state_file_;
};

}  // namespace aliquot::agent::cards
