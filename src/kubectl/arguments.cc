#include "kubectl/arguments.h"

#include <getopt.h>

#include <vector>

#include "placement/quantity.h"
#include "placement/words.h"

namespace aliquot::kubectl {
namespace {

using placement::Quoted;

struct Flag {
  char letter;  // Also its short name, if kShortOptions has it.
  const char* name;
  const char* placeholder;  // Empty for a switch.
  const char* only_for;     // Its subcommand, or empty if all have it.
  const char* help;
};

constexpr std::string_view kShortOptions = "-:n:Ao:c:h";
constexpr Flag kFlags[] = {
    {'b', "by", "node|namespace|pod", "status", "The view. By pod with -n, else by node"},
    {'N', "node", "NAME", "status", "Only this node"},
    {'m', "memory", "SIZE|N%", "set", "Memory on each of the container's cards"},
    {'p', "compute", "N", "set", "Percent of each card's time, or 0"},
    {'c', "container", "NAME", "set", "Needed if several containers have cards"},
    {'w', "timeout", "SECONDS", "set", "How long to wait for the outcome (30), or 0"},
    {'n', "namespace", "NAME", "", "The pod's namespace, or for status only its pods"},
    {'A', "all-namespaces", "", "", "Undo an earlier -n"},
    {'o', "output", "json", "", "Print JSON"},
    {'k', "kubeconfig", "FILE", "", "Instead of $KUBECONFIG or ~/.kube/config"},
    {'x', "context", "NAME", "", "Instead of the current context"},
    {'t', "request-timeout", "SECONDS", "", "For each call to the API server (30)"},
    {'h', "help", "", "", "Print this help and exit"},
    {'v', "version", "", "", "Print the version and exit"}};

std::vector<option> LongOptions() {
  std::vector<option> options;
  for (const Flag& flag : kFlags) {
    const int argument = *flag.placeholder != 0 ? required_argument : no_argument;
    options.push_back({flag.name, argument, nullptr, flag.letter});
  }
  options.emplace_back();
  return options;
}

manual::Argument DescribeFlag(const Flag& flag) {
  manual::Argument argument{{std::string("--") + flag.name}, flag.placeholder, flag.help};
  if (kShortOptions.find(flag.letter) != std::string_view::npos) {
    argument.names.insert(argument.names.begin(), std::string{'-', flag.letter});
  }
  return argument;
}

std::string HelpLine(std::string term, const std::string& help) {
  constexpr size_t kTermWidth = 27;
  term.resize(std::max(term.size() + 1, kTermWidth), ' ');
  return "  " + term + help + "\n";
}

// 30, 30s or 2m.
std::chrono::seconds ParseTimeout(const std::string& option, std::string_view text, int64_t least) {
  constexpr int64_t kMostSeconds = 3600;
  const int64_t unit = text.ends_with('m') ? 60 : 1;
  const bool has_unit = text.ends_with('m') || text.ends_with('s');
  const auto count = placement::ParseInteger(text.substr(0, text.size() - (has_unit ? 1 : 0)));
  if (!count || *count < least || *count > kMostSeconds / unit) {
    throw BadUsage(option + " takes seconds from " + std::to_string(least) +
                   " to 3600, as in 30s or 2m, not " + Quoted(text));
  }
  return std::chrono::seconds(*count * unit);
}

std::string ParseView(const std::string& text) {
  for (const std::string view : {"node", "namespace", "pod"}) {
    if (text == view || text == view + "s") return view;
  }
  throw BadUsage("--by takes node, namespace or pod, not " + Quoted(text));
}

void Apply(int letter, const std::string& value, Arguments& arguments) {
  if (letter == 'n') arguments.name_space = value;
  if (letter == 'A') arguments.name_space.clear();
  if (letter == 'b') arguments.by = ParseView(value);
  if (letter == 'N') arguments.node = value;
  if (letter == 'k') arguments.kubeconfig = value;
  if (letter == 'x') arguments.context = value;
  if (letter == 't') arguments.timeout = ParseTimeout("--request-timeout", value, 1);
  if (letter == 'c') arguments.container = value;
  if (letter == 'm') arguments.memory = cli::ParseMemory(value);
  if (letter == 'p') arguments.compute = cli::ParseCompute(value);
  if (letter == 'w') arguments.patience = ParseTimeout("--timeout", value, 0);
  if (letter == 'o') {
    if (value != "json") throw BadUsage("--output takes json, not " + Quoted(value));
    arguments.json = true;
  }
}

// NAME, NAMESPACE/NAME, or pod/NAME as kubectl prints it.
void TakePod(const std::string& word, Arguments& arguments) {
  const std::vector<std::string_view> parts = placement::Split(word, '/');
  if (parts.size() > 2 || parts.front().empty() || parts.back().empty()) {
    throw BadUsage("a pod is NAME or NAMESPACE/NAME, not " + Quoted(word));
  }
  arguments.pod = parts.back();
  if (parts.size() == 1 || parts.front() == "pod" || parts.front() == "pods") return;
  if (!arguments.name_space.empty() && arguments.name_space != parts.front()) {
    throw BadUsage(Quoted(word) + " is not in the namespace " + Quoted(arguments.name_space));
  }
  arguments.name_space = parts.front();
}

}  // namespace

manual::Command DescribeProgram() {
  const manual::Argument pod{{}, "POD", "NAME, pod/NAME or NAMESPACE/NAME", "", true};
  manual::Command program{
      .name = "kubectl-aliquot",
      .summary = "Show a cluster's GPU slices, and explain or resize a pod's",
      .notes =
          "It is also run as `kubectl aliquot`, and by `aliquot status`, `aliquot why` and "
          "`aliquot set pod/NAME`.",
      .subcommands = {
          {"status", "Show the cluster's cards, booked against used"},
          {"why", "Explain why a pod waits, and which request would fit", "", {}, {pod}},
          {"set", "Resize a running pod", "", {}, {pod}}}};
  for (const Flag& flag : kFlags) {
    const bool for_all = *flag.only_for == 0;
    if (for_all) program.options.push_back(DescribeFlag(flag));
    for (manual::Command& command : program.subcommands) {
      if (for_all || command.name == flag.only_for) command.options.push_back(DescribeFlag(flag));
    }
  }
  return program;
}

std::string Help() {
  std::string text = R"(Usage: aliquot status [OPTIONS]
       aliquot why POD [OPTIONS]
       aliquot set pod/NAME [OPTIONS]
All also work as `kubectl aliquot`.

)";
  for (const manual::Command& command : DescribeProgram().subcommands) {
    text += HelpLine(command.name, command.summary);
  }
  text += "\nOptions:\n";
  for (const Flag& flag : kFlags) {
    const std::string term = placement::Join(DescribeFlag(flag).names, ", ");
    const std::string scope = *flag.only_for != 0 ? std::string(flag.only_for) + ": " : "";
    text += HelpLine(term + " " + flag.placeholder, scope + flag.help);
  }
  return text;
}

Arguments ParseArguments(int argc, char** argv) {
  Arguments arguments;
  std::vector<std::string> words;
  bool has_option_of_set = false;
  const std::vector<option> options = LongOptions();
  for (int letter = 0, at = 1;
       (letter = getopt_long(argc, argv, kShortOptions.data(), options.data(), nullptr)) != -1;
       at = optind) {
    if (letter == 'h') return {"help"};
    if (letter == 'v') return {"version"};
    if (letter == '?') throw BadUsage("unknown option " + Quoted(argv[at]));
    if (letter == ':') throw BadUsage(Quoted(argv[at]) + " needs a value");
    if (letter == 1) words.emplace_back(optarg);
    has_option_of_set |= letter == 'c' || letter == 'm' || letter == 'p' || letter == 'w';
    const std::string value = optarg != nullptr ? optarg : "";
    Apply(letter, value.substr(value.starts_with('=') ? 1 : 0), arguments);  // kubectl's -o=json.
  }
  words.insert(words.end(), argv + optind, argv + argc);
  arguments.command = words.empty() ? "" : words.front();
  const bool sets = arguments.command == "set";
  if (!sets && arguments.command != "status" && arguments.command != "why") {
    throw BadUsage("the subcommand must be status, why or set");
  }
  if (has_option_of_set && !sets)
    throw BadUsage("--memory, --compute, --container and --timeout belong to set");
  if (sets && !arguments.memory && !arguments.compute)
    throw BadUsage("nothing to set: give --memory or --compute");
  if (sets && arguments.json && arguments.patience.count() == 0)
    throw BadUsage("with --timeout 0 there is no outcome for --output to print");
  if (arguments.command != "status") {
    if (words.size() != 2) throw BadUsage(arguments.command + " takes one pod");
    if (!arguments.by.empty() || !arguments.node.empty()) {
      throw BadUsage("--by and --node belong to status");
    }
    TakePod(words.back(), arguments);
  } else if (words.size() > 1) {
    throw BadUsage("status takes no " + Quoted(words[1]) + "; see --by, --node and --namespace");
  }
  if (arguments.by.empty()) arguments.by = arguments.name_space.empty() ? "node" : "pod";
  return arguments;
}

}  // namespace aliquot::kubectl
