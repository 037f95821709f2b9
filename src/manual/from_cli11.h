// Reads a command line's description out of CLI11's definitions.
#pragma once

#include <CLI/App.hpp>
#include <algorithm>

#include "manual/manual.h"

namespace aliquot::manual {

// CLI11 appends its checks to a placeholder, as in "POLICY:{binpack,spread}" and "N:INT in [1 -
// 9]".
inline std::string PlaceholderOf(const CLI::Option& option) {
  if (option.get_items_expected_max() == 0) return "";
  const std::string type = option.get_type_name();
  if (const size_t open = type.find(":{"); open != std::string::npos) {
    std::string choices = type.substr(open + 2, type.find('}', open) - open - 2);
    std::ranges::replace(choices, ',', '|');
    return choices;
  }
  return type.substr(0, std::min(type.find(":INT"), type.find(":FLOAT")));
}

inline Argument Describe(const CLI::Option& option) {
  Argument argument{.names = {},
                    .placeholder = PlaceholderOf(option),
                    .help = option.get_description(),
                    .heading = option.get_group() == "Options" ? "" : option.get_group(),
                    .required = option.get_required(),
                    .repeats = option.get_items_expected_max() > 1};
  for (const std::string& name : option.get_snames()) argument.names.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) argument.names.push_back("--" + name);
  if (argument.names.empty()) argument.placeholder = option.get_name();
  const std::string fallback = option.get_default_str();
  if (!argument.placeholder.empty() && !fallback.empty() && fallback != "[]") {
    argument.help += " (default: " + fallback + ")";
  }
  if (!option.get_envname().empty()) argument.help += " (variable: " + option.get_envname() + ")";
  return argument;
}

// Without its subcommands, and without the options that --help hides.
inline Command Describe(const CLI::App& app) {
  Command command{app.get_name(), app.get_description(), app.get_footer()};
  for (const std::string& group : app.get_groups()) {
    for (const CLI::Option* option : app.get_options()) {
      if (group.empty() || option->get_group() != group) continue;
      (option->nonpositional() ? command.options : command.positionals)
          .push_back(Describe(*option));
    }
  }
  return command;
}

}  // namespace aliquot::manual
