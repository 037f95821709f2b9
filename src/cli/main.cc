#include "cli/cluster.h"
#include "cli/command.h"
#include "cli/control/commands.h"
#include "cli/load/load.h"
#include "cli/plan/plan.h"
#include "cli/run/run.h"
#include "cli/warden/command.h"

int main(int argc, char** argv) {
  aliquot::cli::CommandLine line;
  aliquot::cli::AddRun(line);
  aliquot::cli::control::AddCommands(line);
  aliquot::cli::warden::AddCommand(line);
  aliquot::cli::AddLoad(line);
  aliquot::cli::AddPlan(line);
  aliquot::cli::AddClusterCommands(line, argv);
  if (const auto failure = aliquot::cli::HandOverIfForCluster({argv, argv + argc})) return *failure;
  return line.Run({argv + 1, argv + argc});
}
