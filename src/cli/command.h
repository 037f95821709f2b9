// Subcommands and their arguments. Only command.cc sees CLI11.
//
//   void AddPause(CommandLine& line) {
//     Command& pause = line.Add("pause", "Hold a tenant's launches");
//     const auto& name = pause.Positional("NAME", "The tenant");
//     const auto& swap = pause.Flag("--swap", "Free its memory too");
//     pause.OnRun([&](Machine& machine) { return Pause(machine, *name, swap); });
//   }
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "manual/manual.h"

namespace CLI {
class App;
}

namespace aliquot::cli {

class Machine;

// The references that it returns are filled before the action runs, and stay valid.
class Command {
 public:
  using Value = std::optional<std::string>;
  using Action = std::function<int(Machine&)>;  // Returns the exit status, or throws an Error.

  explicit Command(CLI::App& app);

  // `names` is "--output" or "-o,--output". The placeholder decides what the shell offers.
  const Value& Option(const std::string& names, const std::string& placeholder,
                      const std::string& help);
  const bool& Flag(const std::string& names, const std::string& help);
  const Value& Positional(const std::string& name, const std::string& help, bool required = true);

  // A positional for which the shell offers the running tenants.
  const Value& Tenant(const std::string& name, const std::string& help, bool required = true);

  // One or more words, with options anywhere among them.
  const std::vector<std::string>& Positionals(const std::string& name, const std::string& help);

  // Everything after "--" or from the first word that is no option, untouched.
  const std::vector<std::string>& Rest(const std::string& usage);

  // Says in the man page that `program` reads this command's options, and leaves them out there.
  void BelongsTo(const std::string& program) { owner_ = program; }

  // Takes --simulate away from a command that looks at no card.
  void NeedsNoMachine();

  // The exit status for an Error and for bad arguments, instead of 1 and 2.
  void FailWith(int status) { failure_status_ = status; }

  void OnRun(Action action) { action_ = std::move(action); }

 private:
  friend class CommandLine;

  // Moves the rest out of `words`, which follow the subcommand's name.
  void TakeRest(std::vector<std::string>& words);

  manual::Command Describe() const;

  CLI::App& app_;
  std::string owner_;
  std::string tenant_positional_;
  std::deque<Value> values_;
  std::deque<bool> flags_;
  std::vector<std::string> positionals_;
  std::optional<std::vector<std::string>> rest_;
  const Value& simulate_;
  std::optional<int> failure_status_;
  Action action_;
};

class CommandLine {
 public:
  CommandLine();
  ~CommandLine();

  // The subcommand has --simulate, which decides the Machine that its action gets.
  Command& Add(const std::string& name, const std::string& summary);

  // Returns the exit status.
  int Run(std::vector<std::string> words);

 private:
  manual::Command Describe() const;

  std::unique_ptr<CLI::App> app_;
  std::deque<Command> commands_;
};

}  // namespace aliquot::cli
