#pragma once

#include <variant>

#include "http/server.h"

namespace aliquot::http {

// The route that takes a request whose body is still unread, or the refusal.
std::variant<const Route*, Response> FindRoute(const std::vector<Route>& routes,
                                               const Request& request);

Response TooLarge(size_t max_body);

// The handler's answer, or a 500.
Response Handle(const Route& route, const Request& request);

}  // namespace aliquot::http
