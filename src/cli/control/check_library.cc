#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <cstring>

#include "cli/control/checkpointer.h"
#include "cli/control/checks.h"
#include "cli/control/probe.h"
#include "cli/control/self.h"
#include "cli/error.h"
#include "cli/install.h"
#include "cli/paths.h"
#include "core/size.h"
#include "identity/identity.h"
#include "program/environment.h"
#include "tenant/folder.h"

namespace aliquot::cli::control {
namespace {

using tenant::Fd;

// Enough for a context on any card.
constexpr uint64_t kProbeGrant = 2 * kGiB;
constexpr Nanos kPatience = 60 * kSecond;

constexpr const char* kLookCloser =
    "run `ALIQUOT_LOG=debug aliquot doctor` to see how far it gets, and see that nvidia-smi "
    "answers";

using Variables = std::map<std::string, std::string>;

void Prepend(Variables& variables, const char* name, const std::string& first) {
  const std::string rest = Variable(name);
  variables[name] = rest.empty() ? first : first + ':' + rest;
}

// A tenant that lasts for one check.
class TrialTenant {
 public:
  TrialTenant(const Path& runtime, const Card& card) {
    Grant grant;
    grant.name = TenantName::Format("doctor-%.8s", tenant::RandomName().c_str());
    Check(grant.AddCard({card.uuid, std::min(kProbeGrant, card.total_bytes / kMiB * kMiB), 0}));
    GrantPaths paths;
    paths.runtime = runtime;
    paths.use_broker = access(FolderOf(identity::kBrokerSocket).c_str(), F_OK) == 0;
    folder_ = tenant::Folder(runtime, grant.name.view());
    Check(folder_.Create(grant, &paths, membership_));
  }
  ~TrialTenant() {
    membership_ = {};
    folder_.RemoveIfStale();
  }
  TrialTenant(const TrialTenant&) = delete;
  TrialTenant& operator=(const TrialTenant&) = delete;

  std::string GrantFile() const {
    Path file;
    Check(folder_.FindPrivateGrant(file));
    return file.c_str();
  }

 private:
  tenant::Folder folder_;
  tenant::Mapping membership_;
};

// The child of probe.h. It shares our stderr, so what the library and the loader say gets through.
class Probe {
 public:
  explicit Probe(Variables variables) {
    for (char** entry = environ; *entry != nullptr; ++entry) {
      std::string_view value = *entry;
      const std::string name(TakeUntil(value, '='));
      variables.try_emplace(name, value);
    }
    std::vector<std::string> entries;
    entries.reserve(variables.size());
    for (const auto& [name, value] : variables)
      entries.push_back(fmt::format("{}={}", name, value));
    Spawn(ExecList(entries).data());
  }
  ~Probe() {
    if (pid_ != 0) Finish(/*by_force=*/true);
  }
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;

  pid_t pid() const { return pid_; }

  // Throws an Error if it does not come in time.
  std::string ReadReport() const {
    std::string report;
    char buffer[4096];
    pollfd watched = {output_.get(), POLLIN, 0};
    for (const Nanos deadline = Now() + kPatience; Now() < deadline;) {
      if (poll(&watched, 1, 1000) <= 0) continue;
      const ssize_t size = read(output_.get(), buffer, sizeof buffer);
      if (size <= 0) return report;
      report.append(buffer, static_cast<size_t>(size));
    }
    throw Error(fmt::format("a child under it did not answer in {} s", kPatience / kSecond));
  }

  // Returns the status of waitpid.
  int Finish(bool by_force = false) {
    input_ = Fd();
    if (by_force) kill(pid_, SIGKILL);
    int status = 0;
    waitpid(std::exchange(pid_, 0), &status, 0);
    return status;
  }

 private:
  void Spawn(char** environment) {
    const auto make_pipe = [] {
      int ends[2];
      if (pipe2(ends, O_CLOEXEC) != 0) throw Error::FromErrno("cannot make a pipe");
      return std::pair(Fd(ends[0]), Fd(ends[1]));
    };
    auto [childs_input, input] = make_pipe();
    auto [output, childs_output] = make_pipe();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, childs_input.get(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, childs_output.get(), STDOUT_FILENO);
    std::string program = OwnExecutable();
    std::string command = "doctor";
    char* arguments[] = {program.data(), command.data(), nullptr};
    const int error =
        posix_spawn(&pid_, program.c_str(), &actions, nullptr, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) throw Error(fmt::format("cannot start {}: {}", program, strerror(error)));
    input_ = std::move(input);
    output_ = std::move(output);
  }

  pid_t pid_ = 0;
  Fd input_;
  Fd output_;
};

void AddReport(std::string_view report, Findings& findings) {
  while (!report.empty()) {
    std::string_view line = TakeUntil(report, '\n');
    const std::string_view verdict = TakeUntil(line, kProbeSeparator);
    const std::string check(TakeUntil(line, kProbeSeparator));
    const std::string detail(TakeUntil(line, kProbeSeparator));
    if (verdict == ToString(Verdict::kOk)) findings.Pass(check, detail);
    if (verdict == ToString(Verdict::kWarning)) findings.Warn(check, detail, std::string(line));
    if (verdict == ToString(Verdict::kFailure)) findings.Fail(check, detail, std::string(line));
  }
}

// A driver can export the calls and still refuse them, so they are tried on the child.
void CheckCheckpoints(Machine& machine, pid_t child, Findings& findings) try {
  const driver::CudaApi& api = machine.cuda();
  cuda::CUprocessState state{};
  const cuda::CUresult result = api.cuCheckpointProcessGetState(child, &state);
  if (!HasCheckpointCalls(api) || result == cuda::CUDA_ERROR_NOT_SUPPORTED) {
    throw Error(kNoCheckpoints);
  }
  machine.Require(result, "get the state of a child");
  findings.Pass("checkpoint", "the driver has the calls that `pause --swap` needs");
} catch (const Error& error) {
  findings.Warn("checkpoint", error.what(),
                "only `pause --swap` needs this; for that, install driver 570 or later");
}

void RunChild(Machine& machine, const Card* card, Findings& findings) {
  Variables variables = {
      {kProbeVariable, card != nullptr ? card->uuid.ToText().c_str() : kLoadOnly}};
  if (LoadedLibrary().empty()) Prepend(variables, "LD_PRELOAD", LibraryFile());
  if (machine.simulated()) Prepend(variables, "LD_LIBRARY_PATH", SimulatorFolder());
  // Inside a tenant, it is that tenant's limit that the user wants to see hold.
  std::optional<TrialTenant> trial;
  if (card != nullptr && !IsInsideTenant(machine)) {
    variables[tenant::kGrantVariable] = trial.emplace(machine.runtime(), *card).GrantFile();
  }
  Probe probe(std::move(variables));
  const std::string report = probe.ReadReport();
  AddReport(report, findings);
  if (card != nullptr && findings.healthy()) CheckCheckpoints(machine, probe.pid(), findings);
  const int status = probe.Finish();
  if (WIFSIGNALED(status)) {
    throw Error(fmt::format("a child under it died: {}", strsignal(WTERMSIG(status))));
  }
  if (status != 0 || report.empty()) {
    throw Error(fmt::format("a child under it ended early, with status {}", WEXITSTATUS(status)));
  }
}

}  // namespace

void CheckLibrary(Machine& machine, const std::vector<Card>& cards, Findings& findings) {
  const std::string library = LibraryFile();
  if (LoadedLibrary().empty() && access(library.c_str(), R_OK) != 0) {
    return findings.Fail("library", Error::FromErrno("cannot read " + library).what(),
                         "run `make build`, and keep bin/ and lib/ side by side");
  }
  if (LoadedLibrary().empty() && library.find_first_of(" :") != std::string::npos) {
    return findings.Fail("library", "LD_PRELOAD cannot name " + library,
                         "move Aliquot to a folder with no space or colon in its path");
  }
  Findings of_child;
  try {
    const auto emptiest = std::ranges::max_element(cards, {}, &Card::free_bytes);
    RunChild(machine, cards.empty() ? nullptr : &*emptiest, of_child);
  } catch (const Error& error) {
    of_child.Fail("library", error.what(), kLookCloser);
  }
  findings.Append(of_child);
}

}  // namespace aliquot::cli::control
