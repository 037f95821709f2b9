// What a handler is given and what it returns.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace aliquot::http {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct Request {
  std::string method;
  std::string path;   // As sent, up to the question mark.
  std::string query;  // As sent, after it.
  Headers headers;    // Names are in lower case.
  std::string body;
  bool loopback = false;  // The peer is in this network namespace.
  bool verified = false;  // The peer showed a certificate that the client CA signed.

  bool trusted() const { return loopback || verified; }

  // The first header of that name, which is in lower case. Empty if there is none.
  std::string_view Header(std::string_view name) const;

  // The first query parameter of that name, decoded.
  std::optional<std::string> Parameter(std::string_view name) const;
};

struct Response {
  // The line gets its end here. It may quote the client, so all but printable ASCII becomes '?'.
  static Response Text(int status, std::string line);
  static Response Json(std::string body, int status = 200) {
    return {status, std::move(body), "application/json"};
  }

  int status = 200;
  std::string body = {};
  std::string content_type = "text/plain; charset=utf-8";
  Headers headers = {};
};

}  // namespace aliquot::http
