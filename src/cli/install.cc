#include "cli/install.h"

#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "cli/error.h"
#include "cli/paths.h"

namespace aliquot::cli {
namespace {

std::string Prefix() { return FolderOf(FolderOf(OwnExecutable())); }

}  // namespace

std::string OwnExecutable() {
  char path[PATH_MAX];
  const ssize_t size = readlink("/proc/self/exe", path, sizeof path);
  if (size < 0) throw Error::FromErrno("cannot find my own files through /proc/self/exe");
  return {path, static_cast<size_t>(size)};
}

std::string LibraryFile() { return Prefix() + "/lib/libaliquot.so"; }
std::string SimulatorFolder() { return Prefix() + "/lib/aliquot/sim"; }

}  // namespace aliquot::cli
