#include "cli/run/run.h"

#include "cli/install.h"
#include "cli/paths.h"
#include "cli/run/container.h"
#include "cli/run/descriptors.h"
#include "cli/run/executable.h"
#include "cli/run/supervisor.h"
#include "cli/run/variables.h"
#include "cli/run/warnings.h"
#include "cli/warden/command.h"
#include "parking/standing.h"

namespace aliquot::cli {
namespace {

struct Options {
  const Command::Value& memory;
  const Command::Value& compute;
  const bool& borrow;
  const Command::Value& priority;
  const Command::Value& gpu;
  const Command::Value& name;
  const bool& wait;
  const bool& swappable;
  const Command::Value& min_residency;
  const std::vector<std::string>& words;
};

// The program's name, as far as a tenant may have it, and our PID.
std::string DefaultName(const std::string& program) {
  std::string name;
  for (const char letter : FileNameOf(program).substr(0, 32)) {
    if (IsValidTenantName(name + letter)) name += letter;
  }
  return (name.empty() ? "run" : name) + "-" + std::to_string(getpid());
}

Application ReadApplication(const Options& options) {
  if (options.words.empty()) {
    throw Error("no command given, as in: aliquot run --memory 4GiB -- python train.py");
  }
  if (options.name && !IsValidTenantName(*options.name)) {
    throw Error("--name \"" + *options.name + "\": expected up to 63 letters, digits, '.', '_' " +
                "and '-', not starting with '.' or '-'");
  }
  Application application;
  application.name = options.name.value_or(DefaultName(options.words.front()));
  application.may_join = options.name.has_value();
  application.wait = options.wait;
  if (options.memory) application.memory = ParseMemory(*options.memory);
  if (options.compute) application.compute = ParseCompute(*options.compute);
  if (options.priority) application.priority = ParsePriority(*options.priority);
  application.borrow = options.borrow;
  application.swappable = options.swappable;
  if (options.min_residency && !options.swappable) {
    throw Error("--min-residency is only for --swappable");
  }
  warden::ParseResidency(options.min_residency);
  application.cards = options.gpu;
  application.use_broker = access(kBrokerFolder, F_OK) == 0;
  return application;
}

void EnterDirectly(const std::string& program, const GrantFile& tenant,
                   const std::optional<Outer>& outer, const Job& job) {
  if (const auto obstacle = FindObstacle(program)) {
    Say("warning: " + *obstacle + ", so its use of the GPU is not limited");
  }
  WarnOfCommand(job.words, outer);
  ExportTenant(tenant, outer);
  if (job.simulation != nullptr) ExportSimulator(tenant);
}

int Run(Machine& machine, const Options& options, const HeldSignals& signals) {
  Job job;
  job.descriptors = NoteInheritedDescriptors();
  job.words = options.words;
  job.signals = &signals;
  job.simulation = machine.simulation();

  Application application = ReadApplication(options);
  const std::optional<ContainerCommand> container = ParseContainerCommand(job.words);
  if (container && container->named_cards && !application.cards) {
    application.cards = container->named_cards;
    application.cards_source = "the container's cards";
  }
  const std::optional<std::string> program = FindExecutable(job.words.front());
  if (!program) return ReportCannotRun(job.words.front());
  if (const std::string library = LibraryFile(); access(library.c_str(), R_OK) != 0) {
    throw Error::FromErrno("cannot read the library " + library);
  }
  const std::optional<Outer> outer = FindOuter(machine);
  if (container && outer) RequireMountable(*outer);
  if (application.swappable && outer) {
    throw Error(
        "--swappable is for the outermost tenant, and those nested in it are parked with it");
  }

  Membership membership = Admit(machine, outer, application, signals);
  machine.CloseNvml();
  job.folder = membership.folder();
  GrantFile tenant;
  Check(job.folder.FindPrivateGrant(tenant.file));
  Check(tenant::ReadGrant(tenant.file, tenant.grant, &tenant.paths));
  WarnOfGrant(tenant);
  if (tenant.grant.swappable && !outer && !parking::ReadStanding(job.folder)) {
    warden::StartDetached(machine, tenant.grant.name.c_str(), options.min_residency);
  }
  ExportVisibleCards(tenant.grant);
  if (container) {
    InjectTenant(*container, tenant, machine.simulated(), job);
  } else {
    EnterDirectly(*program, tenant, outer, job);
  }
  signals.Sleep(0);  // A Ctrl-C while we were choosing means that nothing should start.
  Supervise(job, membership);
}

}  // namespace

void AddRun(CommandLine& line) {
  Command& run = line.Add("run", "Run a command inside a slice of a GPU");
  const Options options = {
      run.Option("--memory", "SIZE|N%", "Memory on each card, as in 4GiB or 25%"),
      run.Option("--compute", "N", "Percent of each card's time"),
      run.Flag("--borrow", "Use idle time beyond the compute share"),
      run.Option("--priority", "N", "Smaller is more urgent; the default is 1"),
      run.Option("--gpu", "LIST", "Indices, UUIDs or all; the default is the card with most room"),
      run.Option("--name", "NAME", "The tenant's name; joins the tenant if it is running"),
      run.Flag("--wait", "Queue until there is room"),
      run.Flag("--swappable", "Let it be parked in host memory while others need the card"),
      warden::AddResidencyOption(run),
      run.Rest("The command follows the options:\n"
               "  aliquot run --memory 4GiB --compute 30 -- python train.py"),
  };
  run.FailWith(kOwnFailure);
  run.OnRun([options](Machine& machine) {
    const HeldSignals signals;
    try {
      return Run(machine, options, signals);
    } catch (const Interrupted& interrupted) {
      if (machine.simulation() != nullptr) machine.simulation()->Leave();
      DieBy(interrupted.signal);
    }
  });
}

}  // namespace aliquot::cli
