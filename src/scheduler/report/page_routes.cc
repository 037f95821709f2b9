#include <arpa/inet.h>

#include "kube/json.h"
#include "placement/quantity.h"
#include "scheduler/report/assets.h"
#include "scheduler/report/routes.h"
#include "scheduler/report/usage.h"
#include "scheduler/report/view.h"

namespace aliquot::report {
namespace {

using http::Request;
using http::Response;
using Handler = std::function<Response(const Request&)>;

constexpr size_t kMaxFilterBytes = 320;  // The longest namespace and pod name.

constexpr const char* kPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'";

// A web site can point its own name at 127.0.0.1, and would then read a port-forwarded page
// through its visitor's browser.
bool IsAddressedLocally(const Request& request) {
  const std::string_view host = request.Header("host");
  const std::string name = placement::Lowercase(host.substr(0, host.find(':')));
  in_addr address{};
  return name == "localhost" || name.starts_with('[') ||
         inet_pton(AF_INET, name.c_str(), &address) == 1;
}

http::Route Get(std::string path, Handler handler) {
  auto guarded = [handler = std::move(handler)](const Request& request) {
    Response response = !request.loopback || IsAddressedLocally(request)
                            ? handler(request)
                            : Response::Text(403, "open this page as localhost or by IP address");
    response.headers = {{"Content-Security-Policy", kPolicy}, {"Cache-Control", "no-store"}};
    return response;
  };
  return {"GET", std::move(path), std::move(guarded)};
}

http::Route Asset(std::string path, const char* text, const std::string& type) {
  return Get(std::move(path), [=](const Request&) {
    return Response{200, text, type + "; charset=utf-8"};
  });
}

Response AnswerView(const Mirror& mirror, const Request& request) {
  const std::string filter = placement::Lowercase(request.Parameter("filter").value_or(""));
  if (filter.size() > kMaxFilterBytes) {
    return Response::Text(400, "filter: at most " + std::to_string(kMaxFilterBytes) + " bytes");
  }
  const auto page = placement::ParseInteger(request.Parameter("page").value_or("1"));
  if (!page || *page < 1) return Response::Text(400, "page: must be a number, 1 or more");

  Window window{.words = {}, .page = static_cast<size_t>(*page)};
  for (const std::string_view word : placement::Split(filter, ' ')) {
    if (!word.empty()) window.words.emplace_back(word);
  }
  return Response::Json(kube::ToJson(View(mirror.Take(), window)));
}

Response AnswerUsage(const Mirror& mirror, uint16_t port, const Request& request) {
  const auto names = placement::CommaList(request.Parameter("nodes").value_or(""));
  if (names.size() > kNodesPerView) {
    return Response::Text(400, "nodes: at most " + std::to_string(kNodesPerView) + " names");
  }
  return Response::Json(kube::ToJson(AskAgents(mirror.FindNodes(names), port)));
}

}  // namespace

std::vector<http::Route> PageRoutes(const Mirror& mirror, const Options& options) {
  // Views take turns, so that any number of them keep one processor busy.
  const auto view = [&mirror, options,
                     turn = std::make_shared<std::mutex>()](const Request& asked) {
    if (!options.standing().synced) {
      return Response::Text(503, "the scheduler has not read the whole cluster yet");
    }
    const std::lock_guard lock(*turn);
    return AnswerView(mirror, asked);
  };
  const auto usage = [&mirror, port = options.agent_port](const Request& asked) {
    return AnswerUsage(mirror, port, asked);
  };
  return {Asset("/", kPageHtml, "text/html"), Asset("/page.css", kPageCss, "text/css"),
          Asset("/page.js", kPageJs, "text/javascript"), Get("/view.json", view),
          Get("/usage.json", usage)};
}

}  // namespace aliquot::report
