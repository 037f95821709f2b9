#include "agent/monitor/monitor.h"

#include "agent/log.h"
#include "agent/monitor/info_service.h"
#include "agent/monitor/series.h"
#include "agent/monitor/usage_json.h"
#include "http/server.h"

namespace aliquot::agent::monitor {
namespace {

// Each may have a page of some megabytes on its way.
constexpr size_t kMostConnections = 32;

constexpr Nanos kDriverPoll = 100 * kMillisecond;

}  // namespace

struct Monitor::Parts {
  Parts(MonitorOptions chosen, const cards::Watcher& cards, const Metrics& agents)
      : options(std::move(chosen)), watcher(cards), metrics(agents), observer(options, watcher) {}

  http::ServerOptions Site();

  const MonitorOptions options;
  const cards::Watcher& watcher;
  const Metrics& metrics;
  Observer observer;
  std::optional<http::Server> site;
  std::optional<InfoService> info;
};

http::ServerOptions Monitor::Parts::Site() {
  const auto series = [this](const http::Request&) {
    std::string page = RenderSeries(*observer.Look(), options.legacy_names);
    page += metrics.Render();
    return http::Response{200, std::move(page), aliquot::metrics::kContentType};
  };
  const auto usage = [this](const http::Request&) {
    return http::Response::Json(RenderUsage(*observer.Look()));
  };
  return {.address = options.metrics_address,
          .routes = {{"GET", "/metrics", series}, {"GET", "/usage", usage}},
          .limits = {.connections = kMostConnections}};
}

Monitor::Monitor(MonitorOptions options, const cards::Watcher& watcher, const Metrics& metrics)
    : parts_(std::make_unique<Parts>(std::move(options), watcher, metrics)) {}

Monitor::~Monitor() = default;

Status Monitor::Start() {
  const MonitorOptions& options = parts_->options;
  if (!options.metrics_address.empty()) {
    try {
      const uint16_t port = parts_->site.emplace(parts_->Site()).port();
      Log("metrics are served on port " + std::to_string(port));
    } catch (const std::runtime_error& error) {
      return Status::Error("cannot serve metrics: %s", error.what());
    }
  }
  if (options.info_address.empty()) return {};
  return parts_->info.emplace(parts_->observer).Listen(options.info_address);
}

Status Monitor::Run(const StopSignal& stop) {
  while (true) {
    const bool has_driver = parts_->watcher.snapshot()->ready();
    parts_->observer.Sample();
    const Nanos due = Now() + parts_->options.window;
    // A driver that arrives is surveyed at once.
    do {
      const Nanos left = std::max<Nanos>(due - Now(), 0);
      if (stop.Wait(has_driver ? left : std::min(left, kDriverPoll))) return {};
    } while (Now() < due && (has_driver || !parts_->watcher.snapshot()->ready()));
  }
}

}  // namespace aliquot::agent::monitor
