#include "kubectl/arguments.h"

#include <getopt.h>

#include <array>
#include <vector>

#include "placement/quantity.h"
#include "placement/words.h"

namespace aliquot::kubectl {
namespace {

using placement::Quoted;

constexpr std::array<option, 15> kOptions = {{{"namespace", required_argument, nullptr, 'n'},
                                              {"all-namespaces", no_argument, nullptr, 'A'},
                                              {"output", required_argument, nullptr, 'o'},
                                              {"by", required_argument, nullptr, 'b'},
                                              {"node", required_argument, nullptr, 'N'},
                                              {"kubeconfig", required_argument, nullptr, 'k'},
                                              {"context", required_argument, nullptr, 'x'},
                                              {"container", required_argument, nullptr, 'c'},
                                              {"memory", required_argument, nullptr, 'm'},
                                              {"compute", required_argument, nullptr, 'p'},
                                              {"timeout", required_argument, nullptr, 'w'},
                                              {"request-timeout", required_argument, nullptr, 't'},
                                              {"help", no_argument, nullptr, 'h'},
                                              {"version", no_argument, nullptr, 'v'},
                                              {}}};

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

const char* const kHelp = R"(Usage: aliquot status [--by node|namespace|pod] [--node NAME] [OPTIONS]
       aliquot why POD [OPTIONS]
       aliquot set pod/NAME [--memory SIZE|N%] [--compute N] [-c CONTAINER] [OPTIONS]
All also work as `kubectl aliquot`.

  status    Show the cluster's cards, booked against used
  why       Explain why a pod waits, and which smaller request would fit now
  set       Resize a running pod. The amounts are for each of the container's cards

Options:
  -n, --namespace NAME       status: only its pods. Else the pod's namespace
  -c, --container NAME       set: needed if several containers have cards
  --timeout SECONDS          set: how long to wait for the outcome (30), or 0 for not at all
  -o, --output json          Print JSON
  --kubeconfig FILE          Instead of $KUBECONFIG or ~/.kube/config
  --context NAME             Instead of the current context
  --request-timeout SECONDS  For each call to the API server (30)
)";

Arguments ParseArguments(int argc, char** argv) {
  Arguments arguments;
  std::vector<std::string> words;
  bool has_option_of_set = false;
  for (int letter = 0, at = 1;
       (letter = getopt_long(argc, argv, "-:n:Ao:c:h", kOptions.data(), nullptr)) != -1;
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
