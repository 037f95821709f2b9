// The series for what HAMi's monitor does not report.
#include "agent/monitor/series.h"

namespace aliquot::agent::monitor {
namespace {

using metrics::Page;
using Card = const CardReport&;
using Slice = const SliceReport&;

std::optional<double> Divided(std::optional<unsigned> value, double divisor) {
  return value ? std::optional(*value / divisor) : std::nullopt;
}

void AddCounters(Page& page, const Rows<SliceReport>& slices) {
  page.Counter("aliquot_tenant_busy_seconds_total", "The tenant's part of the card's time.");
  slices.Write(page, [](Slice slice) { return slice.history.totals.card_seconds; });
  page.Counter("aliquot_tenant_borrowed_seconds_total", "Its busy time beyond its share.");
  slices.Write(page, [](Slice slice) { return slice.history.totals.borrowed_seconds; });
  page.Counter("aliquot_tenant_waiting_seconds_total",
               "Time for which its launches were held back, summed over its processes.");
  slices.Write(page, [](Slice slice) { return slice.history.totals.waiting_seconds; });
  page.Counter("aliquot_tenant_refused_allocations_total", "Allocations refused for lack of room.");
  slices.Write(page, [](Slice slice) { return slice.history.totals.refusals; });
}

void AddSlices(Page& page, const Subjects& subjects) {
  const Rows<SliceReport>& slices = subjects.slices;
  page.Gauge("aliquot_tenant_compute_share_ratio", "Its granted share, or 0 for none.");
  subjects.granted_slices.Write(page, [](Slice slice) { return slice.now.grant.compute / 100.0; });

  page.Gauge("aliquot_tenant_memory_bytes", "What it holds on the card, by kind.");
  for (size_t kind = 0; kind < tenant::kMemoryKinds; ++kind) {
    slices.Write(page, [&](Slice slice) { return slice.now.use.held[kind]; },
                 {{"kind", census::kKindNames[kind]}});
  }
  slices.Write(page, [](Slice slice) { return slice.sighting.untracked_bytes; },
               {{"kind", "untracked"}});

  page.Gauge("aliquot_tenant_processes", "Its processes on the card, by identity tier.");
  for (const auto& [slice, labels] : slices) {
    std::map<identity::Tier, int> counts;
    for (const census::ProcessUse& process : slice->now.processes) ++counts[process.tier];
    for (const auto& [tier, count] : counts) page.Add(labels, {{"tier", ToString(tier)}}, count);
  }
  page.Gauge("aliquot_tenant_unenforced_processes",
             "Its processes that use the card without the library, and so without a limit.");
  slices.Write(page, [](Slice slice) { return slice.sighting.unenforced_processes; });
  page.Gauge("aliquot_tenant_encoder_utilization_ratio", "Its use of the video encoders.");
  slices.Write(page, [](Slice slice) { return Divided(slice.encoder_percent, 100); });
  page.Gauge("aliquot_tenant_decoder_utilization_ratio", "Its use of the video decoders.");
  slices.Write(page, [](Slice slice) { return Divided(slice.decoder_percent, 100); });
}

void AddTenants(Page& page, const Rows<TenantReport>& tenants) {
  page.Gauge("aliquot_tenant_paused", "1 while the tenant is paused, swapped or parked.");
  tenants.Write(page, [](const auto& each) { return each.tenant.state != RunState::kRunning; });
  page.Gauge("aliquot_tenant_info", "The tenant's folder, policy and priority. Always 1.");
  for (const auto& [each, labels] : tenants) {
    page.Add(labels,
             {{"tenant", each->tenant.name},
              {"policy", ToString(each->tenant.policy)},
              {"priority", std::to_string(each->tenant.priority)}},
             1);
  }
}

void AddParking(Page& page, const Rows<TenantReport>& tenants) {
  using Parking = const census::ParkingUse&;
  const auto write = [&](auto value) {
    tenants.Write(page, [&](const TenantReport& each) -> std::optional<double> {
      if (!each.tenant.parking) return std::nullopt;
      return static_cast<double>(value(*each.tenant.parking));
    });
  };
  page.Gauge("aliquot_tenant_parked", "1 while a swappable tenant is in host memory.");
  write([](Parking parking) { return parking.parked; });
  page.Gauge("aliquot_tenant_pinned", "1 while a swappable tenant cannot be parked.");
  write([](Parking parking) { return parking.pinned(); });
  page.Counter("aliquot_tenant_parkings_total", "How often it was parked.");
  write([](Parking parking) { return parking.parkings; });
  page.Counter("aliquot_tenant_moving_seconds_total", "Time spent on parking and waking it.");
  write([](Parking parking) { return parking.parking_seconds + parking.waking_seconds; });
}

void AddCards(Page& page, const Rows<CardReport>& cards) {
  page.Gauge("aliquot_card_healthy", "1, or 0 while the card takes no new pods.");
  cards.Write(page, [](Card card) { return card.healthy; });
  page.Gauge("aliquot_card_memory_total_bytes", "What programs can allocate on the card.");
  cards.Write(page, [](Card card) { return card.memory_total_bytes; });
  page.Gauge("aliquot_card_memory_granted_bytes", "The sum of its tenants' memory limits.");
  cards.Write(page, [](Card card) { return card.memory_granted_bytes; });
  page.Gauge("aliquot_card_compute_granted_ratio", "The sum of its tenants' shares.");
  cards.Write(page, [](Card card) { return card.compute_granted_percent / 100.0; });
  page.Gauge("aliquot_card_tenants", "How many tenants the card has.");
  cards.Write(page, [](Card card) { return card.tenants; });
  page.Gauge("aliquot_card_unmanaged_memory_bytes", "What processes of no tenant hold.");
  cards.Write(page, [](Card card) { return card.unmanaged_bytes; });
  page.Gauge("aliquot_card_encoder_utilization_ratio", "How busy its video encoders are.");
  cards.Write(page, [](Card card) { return Divided(card.gauges.encoder_percent, 100); });
  page.Gauge("aliquot_card_decoder_utilization_ratio", "How busy its video decoders are.");
  cards.Write(page, [](Card card) { return Divided(card.gauges.decoder_percent, 100); });
  page.Gauge("aliquot_card_temperature_celsius", "The temperature of its chip.");
  cards.Write(page, [](Card card) { return card.gauges.celsius; });
  page.Gauge("aliquot_card_power_watts", "The power that it draws.");
  cards.Write(page, [](Card card) { return Divided(card.gauges.milliwatts, 1000); });
}

void AddNode(Page& page, const Report& report) {
  const metrics::Labels node = {{"node", report.node}};
  page.Gauge("aliquot_driver_up", "0 while NVML is missing, let go or not answering.")
      .Add(node, report.driver_problem.empty() ? 1 : 0);
  page.Gauge("aliquot_unreadable_files", "Tenants' files that are damaged or of another version.");
  const UnreadableFiles& files = report.unreadable;
  for (const auto& [kind, count] : {std::pair{"grant", files.grants},
                                    {"record", files.records},
                                    {"ledger", files.ledgers},
                                    {"pod", files.pod_tags}}) {
    page.Add(node, {{"kind", kind}}, static_cast<double>(count));
  }
}

}  // namespace

void AddAliquotSeries(Page& page, const Report& report, const Subjects& subjects) {
  AddNode(page, report);
  AddCards(page, subjects.cards);
  AddTenants(page, subjects.tenants);
  AddParking(page, subjects.tenants);
  AddCounters(page, subjects.slices);
  AddSlices(page, subjects);
}

}  // namespace aliquot::agent::monitor
