// A program's command line as plain data. Its man page and its completions are made from this.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace aliquot::manual {

using Words = std::vector<std::string>;

// An option, or with no names a positional argument.
struct Argument {
  Words names;  // "-o", "--output".
  // Empty for a switch. Of its alternatives, as in "SIZE|all", those in lower case are offered as
  // they are, and FILE, PATH and DIR offer files.
  std::string placeholder;
  std::string help;
  std::string heading = {};
  bool required = false;
  bool repeats = false;
  std::function<Words()> candidates = {};
};

struct Command {
  std::string name;
  std::string summary;
  std::string notes = {};  // Lines that start with a space are examples.
  std::vector<Argument> options = {};
  std::vector<Argument> positionals = {};
  bool runs_command = false;  // Another program's command line follows the options.
  std::vector<Command> subcommands = {};
};

// In roff.
std::string ManPage(const Command& program, int section);

// `words` follow the program's name, and the last is the one being typed. The answer has a line
// "WORD<tab>HELP" for each candidate, and then ":0" if files are wanted or else ":4", as kubectl
// expects of a plugin. Or it is ":command N": another command line starts after N words.
std::string Complete(const Command& program, std::span<const std::string> words);

inline constexpr const char* kCompleteWord = "__complete";
inline constexpr const char* kManualWord = "__manual";

// Prints the answer to `PROGRAM __complete WORD...` or `PROGRAM __manual`, and returns the exit
// status. Returns none for other `words`, which follow the program's name.
std::optional<int> Answer(const Words& words, int section,
                          const std::function<Command()>& describe);

}  // namespace aliquot::manual
