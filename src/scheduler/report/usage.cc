#include "scheduler/report/usage.h"

#include <arpa/inet.h>

#include <charconv>
#include <cmath>

#include "kube/field.h"
#include "kube/json.h"
#include "scheduler/report/fetch.h"
#include "scheduler/report/view.h"

namespace aliquot::report {
namespace {

using kube::Field;
using kube::Value;

constexpr auto kTimeout = std::chrono::seconds(2);
constexpr double kBytesPerMiB = 1U << 20U;

// Empty unless `ip` is an address, so that nothing but the port and path here is ever asked for.
std::string UrlOf(const std::string& ip, uint16_t port) {
  const bool v6 = ip.find(':') != std::string::npos;
  in6_addr parsed{};
  if (inet_pton(v6 ? AF_INET6 : AF_INET, ip.c_str(), &parsed) != 1) return "";
  return "http://" + (v6 ? "[" + ip + "]" : ip) + ":" + std::to_string(port) + "/usage";
}

// Null stays null.
Value Rounded(const Field& field, double unit = 1) {
  if (!field.present()) return {};
  const std::string text = field.Text();
  double number = -1;
  std::from_chars(text.data(), text.data() + text.size(), number);
  if (!(number >= 0 && number < 1e18)) field.Fail("must be a number, 0 or more");
  return Value::Number(std::llround(number / unit));
}

std::vector<kube::Member> UseOf(const Field& card) {
  return {{"uuid", Value::String(card["uuid"].Name())},
          {"memory_mib", Rounded(card["memory_used_bytes"], kBytesPerMiB)},
          {"compute", Rounded(card["compute_used_percent"])}};
}

Value Digest(const std::string& body, const std::string& node) {
  const std::vector<Value> documents = kube::ParseJson(body);
  if (documents.size() != 1) throw kube::BadInput(0, "it must be one JSON object");
  const Field root(documents[0]);
  if (root["version"].Text() != "1") root["version"].Fail("must be 1");
  if (root["node"].Text() != node) root["node"].Fail("is another node's name");

  std::vector<Value> cards;
  for (const Field& card : root["cards"].Items()) cards.push_back(Value::Map(UseOf(card)));
  std::vector<Value> tenants;
  for (const Field& tenant : root["tenants"].Items()) {
    if (!tenant["uid"].present()) continue;
    for (const Field& card : tenant["cards"].Items()) {
      std::vector<kube::Member> use = UseOf(card);
      use.push_back({"uid", Value::String(tenant["uid"].Name())});
      use.push_back({"container", Value::String(tenant["container"].Name())});
      use.push_back({"unenforced_processes", Rounded(card["unenforced_processes"])});
      tenants.push_back(Value::Map(std::move(use)));
    }
  }
  return Value::Map({{"name", Value::String(node)},
                     {"cards", Value::List(cards)},
                     {"tenants", Value::List(tenants)}});
}

Value Unknown(const std::string& node, const std::string& problem) {
  return Value::Map({{"name", Value::String(node)}, {"problem", Value::String(problem)}});
}

Value Read(const Fetched& answer, const std::string& node) {
  if (!answer.problem.empty()) return Unknown(node, "asking its agent failed: " + answer.problem);
  try {
    return Digest(answer.body, node);
  } catch (const kube::BadInput& error) {
    return Unknown(node, std::string("its agent's answer cannot be read: ") + error.what());
  }
}

}  // namespace

Value AskAgents(const Records<Node>& nodes, uint16_t port) {
  std::vector<Value> entries;
  std::vector<std::string> asked;
  std::vector<std::string> urls;
  for (const auto& node : nodes) {
    if (std::string url = UrlOf(node->agent_ip, port); url.empty()) {
      entries.push_back(Unknown(node->name, "no agent's address is known"));
    } else {
      asked.push_back(node->name);
      urls.push_back(std::move(url));
    }
  }
  const std::vector<Fetched> answers = FetchAll(urls, kTimeout);
  for (size_t i = 0; i < answers.size(); ++i) entries.push_back(Read(answers[i], asked[i]));
  return Value::Map({{"version", Value::Number(kViewVersion)}, {"nodes", Value::List(entries)}});
}

}  // namespace aliquot::report
