#include <algorithm>
#include <sstream>

#include "manual/manual.h"

namespace aliquot::manual {
namespace {

class Offers {
 public:
  // Each offer is given behind `lead`, and kept if it then starts with `typed`.
  explicit Offers(std::string typed, std::string lead = "")
      : typed_(std::move(typed)), lead_(std::move(lead)) {}

  void Add(const std::string& word, const std::string& help = "") {
    if (!(lead_ + word).starts_with(typed_)) return;
    lines_ += lead_ + word + (help.empty() ? "" : "\t" + help) + "\n";
  }

  void AddValues(const Argument& argument) {
    std::istringstream alternatives(argument.placeholder);
    for (std::string word; std::getline(alternatives, word, '|');) {
      if (word == "FILE" || word == "PATH" || word == "DIR") files_ = true;
      if (!word.empty() && word.front() >= 'a' && word.front() <= 'z') Add(word);
    }
    if (!argument.candidates) return;
    for (const std::string& word : argument.candidates()) Add(word);
  }

  std::string Text() const { return lines_ + (files_ ? ":0\n" : ":4\n"); }

 private:
  std::string typed_;
  std::string lead_;
  std::string lines_;
  bool files_ = false;
};

const Argument* FindOption(const Command& command, const std::string& name) {
  const auto found = std::ranges::find_if(command.options, [&](const Argument& option) {
    return std::ranges::count(option.names, name) != 0;
  });
  return found != command.options.end() ? &*found : nullptr;
}

std::string CompleteOption(const Command& command, const std::string& typed) {
  if (const size_t equals = typed.find('='); equals != std::string::npos) {
    Offers values(typed, typed.substr(0, equals + 1));
    if (const Argument* option = FindOption(command, typed.substr(0, equals))) {
      values.AddValues(*option);
    }
    return values.Text();
  }
  Offers names(typed);
  for (const Argument& option : command.options) {
    for (const std::string& name : option.names) names.Add(name, option.help);
  }
  return names.Text();
}

std::string OtherCommandAfter(size_t words) { return ":command " + std::to_string(words) + "\n"; }

}  // namespace

std::string Complete(const Command& program, std::span<const std::string> words) {
  const std::string typed = words.empty() ? "" : words.back();
  const Command* command = &program;
  const Argument* wants_value = nullptr;
  size_t positionals = 0;
  bool options_ended = false;
  for (size_t at = 0; at + 1 < words.size(); ++at) {
    const std::string& word = words[at];
    const auto subcommand = std::ranges::find(command->subcommands, word, &Command::name);
    if (wants_value != nullptr) {
      wants_value = nullptr;
    } else if (word == "--") {
      if (command->runs_command) return OtherCommandAfter(at + 1);
      options_ended = true;
    } else if (!options_ended && word.size() > 1 && word.starts_with('-')) {
      const Argument* option = FindOption(*command, word);
      if (option != nullptr && !option->placeholder.empty()) wants_value = option;
    } else if (command->runs_command) {
      return OtherCommandAfter(at);
    } else if (subcommand != command->subcommands.end()) {
      command = &*subcommand;
    } else {
      ++positionals;
    }
  }

  Offers offers(typed);
  if (wants_value != nullptr) {
    offers.AddValues(*wants_value);
  } else if (!options_ended && typed.starts_with('-')) {
    return CompleteOption(*command, typed);
  } else if (command->runs_command) {
    return OtherCommandAfter(words.size() - 1);
  } else if (positionals < command->positionals.size()) {
    offers.AddValues(command->positionals[positionals]);
  } else if (!command->positionals.empty() && command->positionals.back().repeats) {
    offers.AddValues(command->positionals.back());
  } else if (positionals == 0) {
    for (const Command& each : command->subcommands) offers.Add(each.name, each.summary);
  }
  return offers.Text();
}

}  // namespace aliquot::manual
