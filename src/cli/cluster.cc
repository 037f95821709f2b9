#include "cli/cluster.h"

#include <unistd.h>

#include "cli/error.h"
#include "cli/install.h"
#include "cli/paths.h"

namespace aliquot::cli {
namespace {

constexpr const char* kProgram = "kubectl-aliquot";

[[noreturn]] void HandOver(char** argv) {
  const std::string beside = FolderOf(OwnExecutable()) + "/" + kProgram;
  execv(beside.c_str(), argv);
  if (errno == ENOENT) execvp(kProgram, argv);
  throw Error::FromErrno(std::string("cannot run ") + kProgram +
                         ", which must be beside this command or on PATH");
}

}  // namespace

void AddClusterCommands(CommandLine& line, char** argv) {
  const auto action = [argv](Machine&) -> int { HandOver(argv); };
  line.Add("status", "Show a cluster's cards, booked against used").OnRun(action);
  line.Add("why", "Explain why a pod waits, and which request would fit").OnRun(action);
}

bool IsClusterCommand(std::string_view word) { return word == "status" || word == "why"; }

}  // namespace aliquot::cli
