#include "cli/cluster.h"

#include <unistd.h>

#include <algorithm>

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

// No tenant's name has a slash, and NAMESPACE/POD/CONTAINER has two.
bool NamesPod(std::string_view word) {
  return (word.starts_with("pod/") || word.starts_with("pods/")) &&
         std::ranges::count(word, '/') == 1;
}

}  // namespace

void AddClusterCommands(CommandLine& line, char** argv) {
  const auto action = [argv](Machine&) -> int { HandOver(argv); };
  Command& status = line.Add("status", "Show a cluster's cards, booked against used");
  Command& why = line.Add("why", "Explain why a pod waits, and which request would fit");
  why.Positional("POD", "NAME, pod/NAME or NAMESPACE/NAME");
  for (Command* command : {&status, &why}) {
    command->BelongsTo(kProgram);
    command->OnRun(action);
  }
}

std::optional<int> HandOverIfForCluster(std::span<char*> arguments) {
  // The last word of a completion is still being typed.
  const bool completes =
      arguments.size() > 3 && std::string_view(arguments[1]) == manual::kCompleteWord;
  const std::string_view command = arguments.size() > 1 ? arguments[completes ? 2 : 1] : "";
  const bool sets_pod = command == "set" && std::ranges::any_of(arguments.subspan(2), NamesPod);
  if (command != "status" && command != "why" && !sets_pod) return std::nullopt;
  try {
    HandOver(arguments.data());
  } catch (const Error& error) {
    Say(error.what());
    return 1;
  }
}

}  // namespace aliquot::cli
