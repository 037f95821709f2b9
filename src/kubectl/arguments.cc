#include "kubectl/arguments.h"

#include <getopt.h>

#include <array>
#include <vector>

#include "placement/quantity.h"
#include "placement/words.h"

namespace aliquot::kubectl {
namespace {

using placement::Quoted;

constexpr std::array<option, 11> kOptions = {{{"namespace", required_argument, nullptr, 'n'},
                                              {"all-namespaces", no_argument, nullptr, 'A'},
                                              {"output", required_argument, nullptr, 'o'},
                                              {"by", required_argument, nullptr, 'b'},
                                              {"node", required_argument, nullptr, 'N'},
                                              {"kubeconfig", required_argument, nullptr, 'k'},
                                              {"context", required_argument, nullptr, 'c'},
                                              {"request-timeout", required_argument, nullptr, 't'},
                                              {"help", no_argument, nullptr, 'h'},
                                              {"version", no_argument, nullptr, 'v'},
                                              {}}};

std::chrono::seconds ParseTimeout(std::string_view text) {
  const auto seconds = placement::ParseInteger(text.substr(0, text.size() - text.ends_with('s')));
  if (!seconds || *seconds < 1 || *seconds > 3600) {
    throw BadUsage("--request-timeout takes seconds from 1 to 3600, not " + Quoted(text));
  }
  return std::chrono::seconds(*seconds);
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
  if (letter == 'c') arguments.context = value;
  if (letter == 't') arguments.timeout = ParseTimeout(value);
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
Both also work as `kubectl aliquot`.

  status    Show the cluster's cards, booked against used
  why       Explain why a pod waits, and which smaller request would fit now

Options:
  -n, --namespace NAME       status: only its pods. why: the pod's namespace
  -o, --output json          Print JSON
  --kubeconfig FILE          Instead of $KUBECONFIG or ~/.kube/config
  --context NAME             Instead of the current context
  --request-timeout SECONDS  For each call to the API server (30)
)";

Arguments ParseArguments(int argc, char** argv) {
  Arguments arguments;
  std::vector<std::string> words;
  for (int letter = 0, at = 1;
       (letter = getopt_long(argc, argv, "-:n:Ao:h", kOptions.data(), nullptr)) != -1;
       at = optind) {
    if (letter == 'h') return {"help"};
    if (letter == 'v') return {"version"};
    if (letter == '?') throw BadUsage("unknown option " + Quoted(argv[at]));
    if (letter == ':') throw BadUsage(Quoted(argv[at]) + " needs a value");
    if (letter == 1) words.emplace_back(optarg);
    const std::string value = optarg != nullptr ? optarg : "";
    Apply(letter, value.substr(value.starts_with('=') ? 1 : 0), arguments);  // kubectl's -o=json.
  }
  words.insert(words.end(), argv + optind, argv + argc);
  if (words.empty() || (words.front() != "status" && words.front() != "why")) {
    throw BadUsage("the subcommand must be status or why");
  }
  arguments.command = words.front();
  if (arguments.command == "why") {
    if (words.size() != 2) throw BadUsage("why takes one pod");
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
