#include "cli/run/variables.h"

#include <cerrno>
#include <cstdlib>

#include "cli/error.h"
#include "cli/install.h"
#include "cli/paths.h"
#include "program/environment.h"
#include "tenant/folder.h"

namespace aliquot::cli {
namespace {

// The loader splits its lists at these, or expands them, and has no way to quote them.
constexpr const char* kUnquotable = " :;$";

// `installed` lies in the library's folder. If the loader would misread its path, the result goes
// through a link in the tenant's folder.
std::string ForLoader(const std::string& installed, const GrantFile& tenant) {
  if (installed.find_first_of(kUnquotable) == std::string::npos) return installed;
  const std::string folder = FolderOf(LibraryFile());
  const std::string link = FolderOf(tenant.file.c_str()) + "/lib-" + std::to_string(Hash(folder));
  if (link.find_first_of(kUnquotable) != std::string::npos) {
    throw Error("the loader cannot be given " + installed +
                ": either it or the runtime directory must be free of spaces and of : ; $");
  }
  if (symlink(folder.c_str(), link.c_str()) != 0 && errno != EEXIST) {
    throw Error::FromErrno("cannot create " + link);
  }
  return link + installed.substr(folder.size());
}

// Puts `entry` first, and drops the other copies of it, from whatever installation.
void Prepend(const char* variable, const char* separators, const std::string& entry,
             std::string_view ending) {
  std::string list = entry;
  for (const std::string& old : Split(Variable(variable), separators)) {
    if (!("/" + old).ends_with(ending)) list += ":" + old;
  }
  setenv(variable, list.c_str(), 1);
}

}  // namespace

void ExportTenant(const GrantFile& tenant, const std::optional<Outer>& outer) {
  Prepend("LD_PRELOAD", ": ", ForLoader(LibraryFile(), tenant), "/libaliquot.so");
  // Otherwise a program built with GCC's AddressSanitizer refuses to start after any preload.
  Prepend("ASAN_OPTIONS", ":", "verify_asan_link_order=0", "/verify_asan_link_order=0");
  setenv(tenant::kGrantVariable, tenant.file.c_str(), 1);
  if (!Variable("ALIQUOT_RUNTIME_DIR").empty()) {
    setenv("ALIQUOT_RUNTIME_DIR", tenant.paths.runtime.c_str(), 1);
  }
  // They were only defaults. Left in place they would overrule the options and `aliquot set`.
  if (!outer || !outer->from_environment) {
    unsetenv("GPU_CORE_UTILIZATION_POLICY");
    unsetenv("CUDA_TASK_PRIORITY");
  }
}

void ExportSimulator(const GrantFile& tenant) {
  Prepend("LD_LIBRARY_PATH", ":;", ForLoader(SimulatorFolder(), tenant), "/aliquot/sim");
}

void ExportVisibleCards(const Grant& grant) {
  std::string list = "0";
  for (size_t index = 1; index < grant.card_count; ++index) list += "," + std::to_string(index);
  setenv("CUDA_VISIBLE_DEVICES", list.c_str(), 1);
}

}  // namespace aliquot::cli
