#include "cli/run/container.h"

#include <fstream>

#include "cli/install.h"
#include "cli/paths.h"
#include "program/environment.h"
#include "tenant/draft.h"

namespace aliquot::cli {
namespace {

constexpr const char* kLibraryInside = "/opt/aliquot/lib/libaliquot.so";
constexpr const char* kSimulatorInside = "/opt/aliquot/lib/aliquot/sim";

enum class Access { kReadOnly, kWritable };

class Flags {
 public:
  void Add(const std::string& name, const std::string& value) {
    words_.push_back(name);
    words_.push_back(value);
  }

  // Unlike --volume, --mount fails if the source is gone, so no container starts without a limit.
  void Mount(const std::string& source, const std::string& target, Access access) {
    if (source.find_first_of(",\"\n") != std::string::npos) {
      throw Error("cannot mount " + source + " in a container: it has a comma or a quote");
    }
    Add("--mount", "type=bind,source=" + source + ",target=" + target +
                       (access == Access::kReadOnly ? ",readonly" : ""));
  }

  void MountInPlace(const std::string& path, Access access) { Mount(path, path, access); }

  const std::vector<std::string>& words() const { return words_; }

 private:
  std::vector<std::string> words_;
};

void SetMode(const std::string& path, mode_t mode) {
  if (chmod(path.c_str(), mode) != 0) throw Error::FromErrno("cannot change the mode of " + path);
}

// The container's users may be anybody, as the host sees them.
void MountBoard(const GrantFile& tenant, Flags& flags) {
  const Path board = tenant::Folder(tenant.paths.runtime, tenant.grant.name.view()).board();
  SetMode(board.c_str(), 01777);
  flags.MountInPlace(board.c_str(), Access::kWritable);
}

// Their grants are readable through the runtime directory, at the paths that the chain names.
void MountOuterTenants(const GrantFile& tenant, Flags& flags) {
  GrantFile outer = tenant;
  for (size_t depth = 0; !outer.paths.outer.empty() && depth < kMaxNesting; ++depth) {
    outer.file = outer.paths.outer;
    Check(tenant::ReadGrant(outer.file, outer.grant, &outer.paths));
    if (outer.paths.runtime != tenant.paths.runtime) {
      throw Error("a container needs its outer tenants in the same runtime directory");
    }
    flags.MountInPlace(outer.paths.ledger.c_str(), Access::kWritable);
    MountBoard(outer, flags);
  }
}

void MountSimulator(Flags& flags) {
  flags.Mount(SimulatorFolder(), kSimulatorInside, Access::kReadOnly);
  flags.Add("--env", std::string("LD_LIBRARY_PATH=") + kSimulatorInside);
  const std::string state = Variable(kSimulatorStateVariable);
  if (!state.empty()) flags.MountInPlace(state, Access::kWritable);
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (std::string_view(*entry).starts_with(kSimulatedCardsVariable)) flags.Add("--env", *entry);
  }
}

void AddCards(const std::string& client, const Grant& grant, Flags& flags) {
  std::string list;
  for (const CardGrant& card : grant.cards()) {
    const std::string uuid = card.uuid.ToText().c_str();
    if (client == "podman") flags.Add("--device", "nvidia.com/gpu=" + uuid);
    list += (list.empty() ? "" : ",") + uuid;
  }
  if (client != "podman") flags.Add("--gpus", "\"device=" + list + "\"");
}

// Finds a container by a file that only it has mounted. That asks nothing of the client, which may
// need a password, and works alike for every runtime.
class MountWatch {
 public:
  explicit MountWatch(std::string name) : name_(std::move(name)) {}

  bool operator()() {
    if (!process_.empty() && HasMount(process_)) return true;
    process_.clear();
    tenant::ForEachEntry(Path("/proc"), [&](std::string_view entry) {
      if (ParseInteger(entry) && HasMount(std::string(entry))) process_ = entry;
      return process_.empty();
    });
    return !process_.empty();
  }

 private:
  bool HasMount(const std::string& process) const {
    std::ifstream mounts("/proc/" + process + "/mountinfo");
    for (std::string line; std::getline(mounts, line);) {
      if (line.find(name_) != std::string::npos) return true;
    }
    return false;
  }

  std::string name_;
  std::string process_;
};

}  // namespace

void RequireMountable(const Outer& outer) {
  if (!outer.from_environment && outer.files.back().file.view() != tenant::kFixedGrantPath) return;
  throw Error(
      "this process's own limits come from its container or from HAMi's variables, and cannot be "
      "passed on to another container");
}

void InjectTenant(const ContainerCommand& command, const GrantFile& tenant, bool simulated,
                  Job& job) {
  const std::string home = FolderOf(tenant.file.c_str());
  const std::string inside = FolderOf(tenant::kFixedGrantPath);
  const std::string preload = home + "/preload-" + tenant::RandomName().c_str();
  Check(tenant::ReplaceFile(Path(preload), std::string(kLibraryInside) + "\n", 0644));
  // Every user can read the client's arguments, so the folder's name no longer keeps them out.
  SetMode(FolderOf(home), 0700);

  Flags flags;
  flags.Mount(LibraryFile(), kLibraryInside, Access::kReadOnly);
  flags.Mount(preload, "/etc/ld.so.preload", Access::kReadOnly);
  flags.Mount(home, inside, Access::kReadOnly);
  flags.Mount(tenant.paths.ledger.c_str(), inside + "/ledger", Access::kWritable);
  flags.MountInPlace(tenant.paths.runtime.c_str(), Access::kReadOnly);
  MountBoard(tenant, flags);
  MountOuterTenants(tenant, flags);
  if (access(kBrokerFolder, F_OK) == 0) flags.MountInPlace(kBrokerFolder, Access::kReadOnly);
  if (simulated) {
    MountSimulator(flags);
  } else if (!command.has_gpu_flags) {
    AddCards(command.client, tenant.grant, flags);
  }
  job.words.insert(job.words.begin() + static_cast<ptrdiff_t>(command.after_run),
                   flags.words().begin(), flags.words().end());
  job.container_runs = MountWatch(FileNameOf(preload));
}

}  // namespace aliquot::cli
