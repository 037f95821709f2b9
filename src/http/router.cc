#include "http/router.h"

namespace aliquot::http {

std::variant<const Route*, Response> FindRoute(const std::vector<Route>& routes,
                                               const Request& request) {
  std::string allowed;
  for (const Route& route : routes) {
    if (route.path != request.path) continue;
    if (route.method == request.method || (route.method == "GET" && request.method == "HEAD")) {
      if (!route.trusted_only || request.trusted()) return &route;
      return Response::Text(403, route.path + " needs a loopback peer or a client certificate");
    }
    allowed += (allowed.empty() ? "" : ", ") + route.method;
  }
  if (allowed.empty()) return Response::Text(404, "no such path");
  Response refusal = Response::Text(405, request.path + " takes " + allowed);
  refusal.headers.emplace_back("Allow", allowed);
  return refusal;
}

Response TooLarge(size_t max_body) {
  if (max_body == 0) return Response::Text(413, "this path takes no body");
  const std::string limit = max_body % kMiB == 0 ? std::to_string(max_body / kMiB) + " MiB"
                                                 : std::to_string(max_body) + " bytes";
  return Response::Text(413, "the body is larger than the limit of " + limit);
}

Response Handle(const Route& route, const Request& request) {
  try {
    return route.handler(request);
  } catch (const std::exception& error) {
    return Response::Text(500, error.what());
  }
}

}  // namespace aliquot::http
