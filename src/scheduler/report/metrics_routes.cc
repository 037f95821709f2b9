#include "metrics/build_info.h"
#include "scheduler/report/hami_series.h"
#include "scheduler/report/routes.h"

namespace aliquot::report {
namespace {

template <typename Measure>
void AddCards(const std::vector<NodeLoad>& nodes, metrics::Page& page, const Measure& measure) {
  for (const NodeLoad& each : nodes) {
    for (const CardLoad& load : each.cards) {
      page.Add({{"node", each.node->name},
                {"device_uuid", load.card->uuid},
                {"device_index", std::to_string(load.card->index)},
                {"device_type", load.card->type}},
               measure(load));
    }
  }
}

void AddSwappable(const std::vector<NodeLoad>& nodes, metrics::Page& page) {
  page.Gauge("aliquot_scheduler_card_swappable_bytes",
             "The part of the card's booked memory that swappable pods have.");
  AddCards(nodes, page,
           [](const CardLoad& load) { return static_cast<double>(load.swappable) * (1U << 20U); });
}

void AddHealth(const std::vector<NodeLoad>& nodes, metrics::Page& page) {
  page.Gauge("aliquot_scheduler_node_usable", "1 if the node takes new GPU pods.");
  for (const NodeLoad& each : nodes) {
    page.Add({{"node", each.node->name}}, each.node->problem.empty() ? 1 : 0);
  }
  page.Gauge("aliquot_scheduler_card_healthy", "1 if the card is registered as healthy.");
  AddCards(nodes, page, [](const CardLoad& load) { return load.card->healthy ? 1 : 0; });
}

void AddWaiting(const Records<WaitingPod>& waiting, metrics::Page& page) {
  const auto now = std::chrono::system_clock::now();
  auto earliest = now;
  for (const auto& pod : waiting) earliest = std::min(earliest, pod->since);
  page.Gauge("aliquot_scheduler_waiting_pods", "Pods that fitted no node at their last attempt.")
      .Add(static_cast<double>(waiting.size()));
  page.Gauge("aliquot_scheduler_longest_wait_seconds", "How long the first of them has waited.")
      .Add(std::chrono::duration<double>(now - earliest).count());
}

std::string Scrape(const Mirror& mirror, const Counters& counters, const Options& options) {
  const Standing standing = options.standing();
  metrics::Page page;
  metrics::AddBuildInfo(page);
  page.Gauge("aliquot_scheduler_leader", "1 on the replica that binds pods.")
      .Add(standing.leader ? 1 : 0);
  page.Gauge("aliquot_scheduler_synced", "1 once every node, pod and quota has been read.")
      .Add(standing.synced ? 1 : 0);
  counters.AddTo(page);

  // Half-read bookings would look like cards that have emptied.
  if (standing.synced) {
    const Snapshot snapshot = mirror.Take();
    const std::vector<NodeLoad> nodes = LoadsOf(snapshot);
    AddHealth(nodes, page);
    AddSwappable(nodes, page);
    AddWaiting(snapshot.waiting, page);
    AddHamiSeries(snapshot, nodes, options, page);
  }
  return page.Take();
}

}  // namespace

std::vector<http::Route> MetricsRoutes(const Mirror& mirror, const Counters& counters,
                                       const Options& options) {
  // Scrapes take turns, so that any number of them keep one processor busy.
  auto scrape = [&mirror, &counters, options,
                 turn = std::make_shared<std::mutex>()](const http::Request&) {
    const std::lock_guard lock(*turn);
    return http::Response{200, Scrape(mirror, counters, options), metrics::kContentType};
  };
  return {{"GET", "/metrics", std::move(scrape)}};
}

}  // namespace aliquot::report
