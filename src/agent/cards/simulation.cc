#include "agent/cards/simulation.h"

#include <filesystem>
#include <fstream>
#include <sstream>

#include "driver/api.h"
#include "placement/words.h"
#include "program/environment.h"
#include "sim/settings.h"
#include "sim/state.h"
#include "tenant/draft.h"
#include "tenant/folder.h"

namespace aliquot::agent::cards {
namespace {

namespace fs = std::filesystem;
using Variables = std::map<std::string, std::string>;

constexpr const char* kStateVariable = "ALIQUOT_SIM_STATE";
constexpr const char* kMachineVariable = "ALIQUOT_SIM_MACHINE";
constexpr const char* kStateInside = "/etc/aliquot-sim/state";

// Between them, these are searched by the loaders of all common distributions, with no variable
// and no cache.
constexpr const char* kFoldersInside[] = {"/usr/lib/", "/usr/lib64/"};

void Check(const Status& status) {
  if (!status.ok()) throw std::runtime_error(std::string("--simulate: ") + status.message());
}

sim::Settings Parse(const Variables& variables) {
  return sim::Settings::Read([&](const char* name) {
    const auto found = variables.find(name);
    return found != variables.end() ? found->second.c_str() : nullptr;
  });
}

// Under a name that depends on the contents, so that a file in use is never rewritten.
std::string Install(const std::string& folder, const std::string& name, std::string_view contents) {
  std::string path = folder + "/" + Text<20>::Format("%016lx-", Hash(contents)).c_str() + name;
  if (std::error_code absent; fs::file_size(path, absent) != contents.size()) {
    Check(tenant::ReplaceFile(Path(path), contents, 0644));
  }
  return path;
}

std::string InstallLibrary(const std::string& from, const std::string& to, const char* name) {
  const std::string source = from + "/" + name;
  const std::ifstream file(source, std::ios::binary);
  if (!file) Check(Status::SystemError("cannot read %s", source.c_str()));
  std::ostringstream contents;
  contents << file.rdbuf();
  return Install(to, name, contents.view());
}

// A runtime would mount a folder in place of a missing file.
void EnsureExists(const std::string& file) {
  if (!tenant::CreateFile(Path(file), 0666).valid() && errno != EEXIST) {
    Check(Status::SystemError("cannot create %s", file.c_str()));
  }
}

}  // namespace

Simulation::Simulation(SimulationOptions options)
    : folder_(fs::absolute(options.install_dir + "/sim")) {
  machine_["ALIQUOT_SIM"] = options.cards;
  for (const char* name : {"ALIQUOT_SIM_CONTEXT", "ALIQUOT_SIM_PIDS", "ALIQUOT_SIM_CHECKPOINT",
                           "ALIQUOT_SIM_STRICT", kMachineVariable}) {
    machine_[name] = Variable(name);
  }
  // A state file from outside means a machine that exists already, with its own name.
  state_file_ = Variable(kStateVariable);
  if (state_file_.empty() && machine_[kMachineVariable].empty()) {
    machine_[kMachineVariable] = options.node_name;
  }
  sim::Settings settings;
  try {
    settings = Parse(machine_);
  } catch (const sim::SetupError& error) {
    Check(Status::Error("%s", error.what()));
  }
  if (state_file_.empty()) {
    Check(tenant::PrepareRuntimeDirectory(Path(options.runtime_dir)));
    state_file_ = options.runtime_dir + "/.cards-v" + std::to_string(sim::kStateVersion) + "-" +
                  std::to_string(settings.cards) + "x" + std::to_string(settings.card_bytes);
  }
  state_file_ = fs::absolute(state_file_);
  EnsureExists(state_file_);

  if (std::error_code error; !fs::create_directories(folder_, error) && error) {
    Check(Status::Error("cannot create %s: %s", folder_.c_str(), error.message().c_str()));
  }
  if (options.library_dir.empty()) {
    const fs::path prefix = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
    options.library_dir = prefix / "lib/aliquot/sim";
  }
  cuda_library_ = InstallLibrary(options.library_dir, folder_, driver::kCudaLibrary);
  nvml_library_ = InstallLibrary(options.library_dir, folder_, driver::kNvmlLibrary);

  for (const auto& [name, value] : machine_) setenv(name.c_str(), value.c_str(), 1);
  setenv(kStateVariable, state_file_.c_str(), 1);
  setenv("ALIQUOT_SIM_CONDITIONS", (folder_ + "/conditions").c_str(), 0);
}

Injection Simulation::ForContainer(const std::vector<std::string>& uuids) const {
  const sim::Settings settings = Parse(machine_);
  std::vector<std::string> visible;
  for (const std::string& uuid : uuids) {
    if (uuid.starts_with("MIG-")) {
      visible.push_back(uuid);
      continue;
    }
    const auto card = std::ranges::find_if(settings.visible, [&](unsigned each) {
      return settings.UuidOf(each).ToText().view() == uuid;
    });
    if (card == settings.visible.end()) {
      throw std::runtime_error("this node has no simulated card " + uuid);
    }
    visible.push_back(std::to_string(*card));
  }
  Variables inside = machine_;
  inside["ALIQUOT_SIM_VISIBLE"] = visible.empty() ? "none" : placement::Join(visible, ",");
  inside[kStateVariable] = kStateInside;
  std::string text;
  for (const auto& [name, value] : inside) text.append(name).append("=").append(value).append("\n");

  EnsureExists(state_file_);
  Injection injection;
  injection.mounts = {{sim::kSettingsFile, Install(folder_, "settings", text)},
                      {kStateInside, state_file_, false}};
  for (const std::string folder : kFoldersInside) {
    injection.mounts.push_back({folder + driver::kCudaLibrary, cuda_library_});
    injection.mounts.push_back({folder + driver::kNvmlLibrary, nvml_library_});
  }
  return injection;
}

}  // namespace aliquot::agent::cards
