#include "agent/monitor/series.h"

#include "metrics/build_info.h"

namespace aliquot::agent::monitor {
namespace {

using metrics::kZone;
using metrics::Labels;

// Enough that the page is seldom moved while it grows. What is not written takes no memory.
constexpr size_t kBytesPerSlice = 16 << 10;

}  // namespace

Subjects::Subjects(const Report& report, Naming naming) {
  const auto named = [&](const char* current, const char* legacy) {
    return naming == Naming::kLegacy ? legacy : current;
  };
  const char* const uuid = named("device_uuid", "deviceuuid");
  for (const CardReport& card : report.cards) {
    Labels labels = {{named("device_index", "deviceidx"), std::to_string(card.index)},
                     {uuid, card.uuid},
                     {named("device_type", "devicetype"), card.type},
                     kZone};
    cards_without_node.Add(card, labels);
    cards.Add(card, labels.Add(named("node", "nodeid"), report.node));
  }
  for (const TenantReport& each : report.tenants) {
    if (each.superseded) continue;
    const auto& pod = each.tenant.pod;
    Labels labels;
    if (pod) {
      labels.Add(named("namespace", "podnamespace"), pod->name_space.view())
          .Add(named("pod", "podname"), pod->pod.view());
    }
    labels.Add(named("container", "ctrname"), pod ? pod->container.view() : each.tenant.name)
        .Add(kZone.first, kZone.second);
    const bool granted = each.tenant.damage.empty();
    for (size_t index = 0; index < each.slices.size(); ++index) {
      const SliceReport& slice = each.slices[index];
      Labels own = labels;
      own.Add(named("vdevice_index", "vdeviceid"), std::to_string(index)).Add(uuid, slice.uuid);
      if (granted) granted_slices.Add(slice, own);
      slices.Add(slice, std::move(own));
    }
    if (granted) tenants.Add(each, std::move(labels));
  }
}

std::string RenderSeries(const Report& report, bool legacy_names) {
  size_t slices = 1;
  for (const TenantReport& tenant : report.tenants) slices += tenant.slices.size();
  metrics::Page page(slices * kBytesPerSlice);
  const Subjects subjects(report, Naming::kCurrent);
  AddAliquotSeries(page, report, subjects);
  AddHamiSeries(page, report, subjects, Naming::kCurrent);
  if (legacy_names) AddHamiSeries(page, report, Subjects(report, Naming::kLegacy), Naming::kLegacy);
  metrics::AddBuildInfo(page);
  return page.Take();
}

}  // namespace aliquot::agent::monitor
