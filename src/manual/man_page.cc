#include <array>
#include <sstream>

#include "manual/manual.h"

namespace aliquot::manual {
namespace {

constexpr std::array<std::pair<const char*, int>, 4> kPages = {
    {{"aliquot", 1}, {"kubectl-aliquot", 1}, {"aliquot-agent", 8}, {"aliquot-scheduler", 8}}};

// Text in which roff finds no request, and changes no character.
std::string Escaped(const std::string& text) {
  std::string result = text.starts_with('.') ? "\\&" : "";
  for (const char letter : text) {
    if (letter == '\\') {
      result += "\\e";
    } else if (letter == '-') {
      result += "\\-";
    } else if (letter == '\'') {
      result += "\\(aq";
    } else if (letter == '`') {
      result += "\\(ga";
    } else if (letter == '~') {
      result += "\\(ti";
    } else {
      result += letter;
    }
  }
  return result;
}

std::string Bold(const std::string& text) { return "\\fB" + Escaped(text) + "\\fR"; }
std::string Italic(const std::string& text) { return "\\fI" + Escaped(text) + "\\fR"; }

std::string Synopsis(const std::string& name, const Command& command) {
  std::string line = Bold(name);
  if (!command.subcommands.empty()) line += " " + Italic("COMMAND");
  line += " [" + Italic("OPTIONS") + "]";
  for (const Argument& argument : command.positionals) {
    const std::string word = Italic(argument.placeholder) + (argument.repeats ? "..." : "");
    line += argument.required ? " " + word : " [" + word + "]";
  }
  if (command.runs_command) line += " [" + Bold("--") + "] " + Italic("PROGRAM") + "...";
  return line + "\n";
}

std::string Notes(const std::string& notes) {
  std::string text;
  std::istringstream lines(notes);
  for (std::string line; std::getline(lines, line);) {
    if (line.empty()) continue;
    text += line.starts_with(' ') ? ".PP\n.EX\n" + Escaped(line) + "\n.EE\n"
                                  : ".PP\n" + Escaped(line) + "\n";
  }
  return text;
}

std::string Entry(const Argument& argument) {
  std::string term;
  for (const std::string& name : argument.names) term += (term.empty() ? "" : ", ") + Bold(name);
  if (!argument.placeholder.empty()) {
    term += (term.empty() ? "" : " ") + Italic(argument.placeholder);
  }
  return ".TP\n" + term + "\n" + Escaped(argument.help) + "\n";
}

std::string Arguments(const Command& command) {
  std::string text;
  for (const Argument& argument : command.positionals) text += Entry(argument);
  std::string heading;
  for (const Argument& option : command.options) {
    if (option.heading != heading) text += ".SS " + Escaped(option.heading) + "\n";
    heading = option.heading;
    text += Entry(option);
  }
  return text;
}

std::string SeeAlso(const std::string& own_name) {
  std::string list;
  for (const auto& [name, section] : kPages) {
    if (name == own_name) continue;
    list += (list.empty() ? "" : ", ") + Bold(name) + "(" + std::to_string(section) + ")";
  }
  return ".SH SEE ALSO\n" + list + "\n.PP\nThe whole manual is in " + Italic("share/doc/aliquot") +
         ", under the same prefix as this page.\n";
}

}  // namespace

std::string ManPage(const Command& program, int section) {
  std::string title = program.name;
  for (char& letter : title) letter = static_cast<char>(toupper(letter));
  const std::string first_sentence = program.summary.substr(0, program.summary.find(". "));
  std::string page = ".TH " + Escaped(title) + " " + std::to_string(section) +
                     " \"\" \"Aliquot " ALIQUOT_VERSION "\"\n.nr HY 0\n.nh\n.ad l\n";
  page += ".SH NAME\n" + Escaped(program.name) + " \\- " + Escaped(first_sentence) + "\n";
  page += ".SH SYNOPSIS\n" + Synopsis(program.name, program);
  page += ".SH DESCRIPTION\n" + Escaped(program.summary) + "\n" + Notes(program.notes);
  page += ".SH OPTIONS\n" + Arguments(program);
  if (!program.subcommands.empty()) page += ".SH COMMANDS\n";
  for (const Command& command : program.subcommands) {
    page += ".SS " + Escaped(command.name) + "\n";
    page += Synopsis(program.name + " " + command.name, command);
    page += ".PP\n" + Escaped(command.summary) + "\n" + Arguments(command) + Notes(command.notes);
  }
  return page + SeeAlso(program.name);
}

}  // namespace aliquot::manual
