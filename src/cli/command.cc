#include "cli/command.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cli/control/names.h"
#include "cli/error.h"
#include "cli/machine.h"
#include "manual/from_cli11.h"
#include "tenant/folder.h"

namespace aliquot::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

constexpr const char* kManualNotes =
    "A tenant is a command and its descendants, which share one budget of a card's memory and "
    "time. No root and no daemon are needed.\n"
    "  aliquot run --name train --memory 4GiB --compute 30 -- python train.py\n"
    "aliquot-demo runs two tenants on one card, and shows what each asked for beside what it got. "
    "It uses a simulated card if there is no GPU.\n"
    "Tenants find each other in ALIQUOT_RUNTIME_DIR, by default /dev/shm/aliquot. ALIQUOT_LOG is "
    "warning, info or debug, and makes the library say more.\n"
    "The exit status is 0 on success, 1 on a failure and 2 on bad usage. That of run is its "
    "program's, or 125 if Aliquot failed, 126 if the program cannot be executed, and 127 if it was "
    "not found.";

}  // namespace

Command::Command(CLI::App& app)
    : app_(app),
      simulate_(Option("--simulate", "COUNTxSIZE", "Use simulated cards, as in 2x24GiB")) {}

const Command::Value& Command::Option(const std::string& names, const std::string& placeholder,
                                      const std::string& help) {
  Value& value = values_.emplace_back();
  const auto store = [&value](const CLI::results_t& results) {
    value = results.front();
    return true;
  };
  app_.add_option(names, store, help)->type_name(placeholder);
  return value;
}

const bool& Command::Flag(const std::string& names, const std::string& help) {
  bool& flag = flags_.emplace_back(false);
  app_.add_flag_callback(
      names, [&flag] { flag = true; }, help);
  return flag;
}

const Command::Value& Command::Positional(const std::string& name, const std::string& help,
                                          bool required) {
  const Value& value = Option(name, "", help);
  app_.get_option(name)->required(required);
  return value;
}

const Command::Value& Command::Tenant(const std::string& name, const std::string& help,
                                      bool required) {
  tenant_positional_ = name;
  return Positional(name, help, required);
}

const std::vector<std::string>& Command::Positionals(const std::string& name,
                                                     const std::string& help) {
  app_.add_option(name, positionals_, help)->type_name("")->required();
  return positionals_;
}

const std::vector<std::string>& Command::Rest(const std::string& usage) {
  app_.footer(usage);
  return rest_.emplace();
}

void Command::NeedsNoMachine() { app_.remove_option(app_.get_option("--simulate")); }

// CLI11 would read meaning into such words as "[a,b]", "++" and the names of subcommands.
void Command::TakeRest(std::vector<std::string>& words) {
  if (!rest_) return;
  auto word = words.begin() + 1;
  while (word != words.end() && *word != "--" && word->starts_with('-')) {
    const CLI::Option* option = app_.get_option_no_throw(*word++);
    if (option != nullptr && option->get_items_expected_max() > 0 && word != words.end()) ++word;
  }
  rest_->assign(word != words.end() && *word == "--" ? word + 1 : word, words.end());
  words.erase(word, words.end());
}

manual::Command Command::Describe() const {
  manual::Command command = manual::Describe(app_);
  if (!owner_.empty()) {
    command.options.clear();
    command.notes = "See " + owner_ + "(1).";
    return command;
  }
  command.runs_command = rest_.has_value();
  for (manual::Argument& argument : command.positionals) {
    if (argument.placeholder != tenant_positional_) continue;
    argument.candidates = [] { return control::TenantNames(tenant::RuntimeDirectory()); };
  }
  return command;
}

CommandLine::CommandLine()
    : app_(std::make_unique<CLI::App>("Exact slices of a GPU for unmodified programs", "aliquot")) {
  app_->set_version_flag("--version", "aliquot " ALIQUOT_VERSION);
  app_->require_subcommand(0, 1);
}

CommandLine::~CommandLine() = default;

Command& CommandLine::Add(const std::string& name, const std::string& summary) {
  return commands_.emplace_back(*app_->add_subcommand(name, summary));
}

manual::Command CommandLine::Describe() const {
  manual::Command program = manual::Describe(*app_);
  program.notes = kManualNotes;
  for (const Command& command : commands_) program.subcommands.push_back(command.Describe());
  return program;
}

int CommandLine::Run(std::vector<std::string> words) {
  if (const auto status = manual::Answer(words, 1, [this] { return Describe(); })) return *status;
  if (words.empty()) {
    std::cerr << app_->help();
    return kBadUsage;
  }
  const auto chosen = std::ranges::find(commands_, words.front(),
                                        [](const Command& each) { return each.app_.get_name(); });
  Command* command = chosen != commands_.end() ? &*chosen : nullptr;
  const std::optional<int> failure = command != nullptr ? command->failure_status_ : std::nullopt;
  const std::string help = command != nullptr ? words.front() + " --help" : "--help";
  try {
    if (command != nullptr) command->TakeRest(words);
    std::ranges::reverse(words);
    app_->parse(words);
    if (command == nullptr) throw CLI::RequiredError("A subcommand");
    Machine machine(command->simulate_);
    return command->action_(machine);
  } catch (const CLI::Success& request) {
    return app_->exit(request);
  } catch (const CLI::ParseError& error) {
    Say(std::string(error.what()) + " (see aliquot " + help + ")");
    return failure.value_or(kBadUsage);
  } catch (const std::exception& error) {
    Say(error.what());
    return failure.value_or(kFailure);
  }
}

}  // namespace aliquot::cli
