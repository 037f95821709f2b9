// The series that dashboards and alerts written for HAMi's monitor read.
#include "agent/monitor/series.h"

namespace aliquot::agent::monitor {
namespace {

using Card = const CardReport&;
using Slice = const SliceReport&;
using tenant::MemoryKind;

uint64_t Held(Slice slice, MemoryKind kind) {
  return slice.now.use.held[static_cast<size_t>(kind)];
}

}  // namespace

void AddHamiSeries(metrics::Page& page, const Report& report, const Subjects& subjects,
                   Naming naming) {
  const auto add = [&](const char* current, const char* legacy, const char* help, const auto& rows,
                       auto value) {
    const char* name = naming == Naming::kLegacy ? legacy : current;
    if (name != nullptr) rows.Write(page.Gauge(name, help), value);
  };

  add("hami_host_gpu_memory_used_bytes", "HostGPUMemoryUsage", "What the card holds.",
      subjects.cards, [](Card card) { return card.gauges.used_bytes; });
  add("hami_host_gpu_utilization_ratio", "HostCoreUtilization",
      "The part of the time for which the card was busy, from 0 to 100.", subjects.cards,
      [](Card card) { return card.gauges.busy_percent; });
  add("hami_host_gpu_memory_controller_utilization_ratio", nullptr,
      "The part of the time for which its memory was read or written, from 0 to 100.",
      subjects.cards_without_node, [](Card card) { return card.gauges.memory_busy_percent; });

  const auto memory = [](Slice slice) { return slice.memory_bytes(); };
  add("hami_vgpu_memory_used_bytes", "vGPU_device_memory_usage_in_bytes",
      "What the container holds on the card.", subjects.slices, memory);
  add("hami_container_device_memory_bytes", "Device_memory_desc_of_container",
      "What the container holds on the card.", subjects.slices, memory);
  add("hami_vgpu_memory_limit_bytes", "vGPU_device_memory_limit_in_bytes",
      "What the container may hold on the card, or 0 for no limit.", subjects.granted_slices,
      [](Slice slice) { return slice.now.grant.memory_bytes; });
  add("hami_vgpu_memory_context_bytes", nullptr, "What its contexts hold.", subjects.slices,
      [](Slice slice) { return Held(slice, MemoryKind::kContexts); });
  add("hami_vgpu_memory_module_bytes", nullptr, "What its loaded code holds.", subjects.slices,
      [](Slice slice) { return Held(slice, MemoryKind::kModules); });
  add("hami_vgpu_memory_buffer_bytes", nullptr, "What it holds besides contexts and code.",
      subjects.slices, [](Slice slice) {
        return slice.memory_bytes() - Held(slice, MemoryKind::kContexts) -
               Held(slice, MemoryKind::kModules);
      });
  add("hami_container_device_utilization_ratio", "Device_utilization_desc_of_container",
      "The container's part of the card's time, from 0 to 100.", subjects.slices,
      [](Slice slice) { return slice.history.compute_percent; });
  add("hami_container_last_kernel_elapsed_seconds", "Device_last_kernel_of_container",
      "The time since the container last had work on the card.", subjects.slices, [&](Slice slice) {
        const Nanos last = slice.history.last_active;
        return last != 0 ? std::optional((report.taken_at - last) / kSecond) : std::nullopt;
      });
}

}  // namespace aliquot::agent::monitor
