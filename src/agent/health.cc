#include "agent/health.h"

namespace aliquot::agent {

Health::Health(std::string address, std::function<std::string()> problem)
    : address_(std::move(address)), problem_(std::move(problem)) {}

Status Health::Start() {
  const auto alive = [](const http::Request&) { return http::Response::Text(200, "ok"); };
  const auto ready = [this](const http::Request&) {
    const std::string problem = problem_();
    return problem.empty() ? http::Response::Text(200, "ok") : http::Response::Text(503, problem);
  };
  try {
    server_.emplace(http::ServerOptions{
        .address = address_, .routes = {{"GET", "/healthz", alive}, {"GET", "/readyz", ready}}});
  } catch (const std::runtime_error& error) {
    return Status::Error("--health-bind: %s", error.what());
  }
  return {};
}

Status Health::Run(const StopSignal& stop) {
  while (!stop.Wait(3600 * kSecond)) {
  }
  server_.reset();
  return {};
}

}  // namespace aliquot::agent
