// The server with limits that a test can reach. It prints its port, and stops when stdin ends.
//
//   http_probe PATIENCE_MS CONNECTIONS [CERTIFICATE KEY CLIENT_CA]    (the last three are PEM)
#include <future>
#include <iostream>

#include "http/server.h"

int main(int argc, char** argv) {
  using namespace aliquot::http;
  std::promise<void> stopping;
  const std::shared_future<void> stopped = stopping.get_future();

  const auto echo = [](const Request& request) { return Response{200, request.body}; };
  const auto peer = [](const Request& request) {
    return Response{200, request.verified ? "verified" : "unknown"};
  };
  const auto parameter = [](const Request& request) {
    return Response{200, request.Parameter("a").value_or("absent")};
  };
  const auto large = [](const Request&) { return Response{200, std::string(32 * kMiB, 'x')}; };
  const auto fail = [](const Request&) -> Response { throw std::runtime_error("it broke"); };
  const auto block = [&](const Request&) {
    std::cout << "blocked\n" << std::flush;
    stopped.wait();
    return Response{200, "finished"};
  };
  ServerOptions options{"127.0.0.1:0",
                        {{"POST", "/echo", echo, kMiB},
                         {"GET", "/peer", peer},
                         {"GET", "/parameter", parameter},
                         {"GET", "/large", large},
                         {"GET", "/fail", fail},
                         {"GET", "/block", block}}};
  options.limits.idle = options.limits.transfer = std::chrono::milliseconds(std::stoi(argv[1]));
  options.limits.connections = std::stoul(argv[2]);
  options.limits.buffered_bytes = kMiB;
  if (argc > 5) {
    const auto credentials = std::make_shared<Credentials>(argv[5]);
    credentials->Set(argv[3], argv[4]);
    options.tls = credentials;
  }

  Server server(std::move(options));
  std::cout << server.port() << '\n' << std::flush;
  std::cin.ignore(std::numeric_limits<std::streamsize>::max());
  stopping.set_value();
  server.Stop(std::chrono::seconds(1));
}
