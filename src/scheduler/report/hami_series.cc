#include "scheduler/report/hami_series.h"

#include "metrics/build_info.h"
#include "scheduler/report/quota_use.h"

namespace aliquot::report {
namespace {

using metrics::kZone;
using metrics::Labels;
using metrics::Page;
using placement::Load;
using std::to_string;

// HAMi has renamed its series and labels once. Each has both names.
struct Name {
  const char* current;
  const char* legacy;
};

double Bytes(int64_t mib) { return static_cast<double>(mib) * (1U << 20U); }
double Plain(int64_t amount) { return static_cast<double>(amount); }

enum class Extra : uint8_t { kNone, kCores, kCoresAndMemory, kLegacyHasNoType };

struct CardFamily {
  Name name;
  const char* help;
  Extra extra;
  double (*value)(const Load& capacity, const Load& booked);
};

constexpr CardFamily kCardFamilies[] = {
    {{"hami_gpu_memory_limit_bytes", "GPUDeviceMemoryLimit"},
     "Memory that the card offers.",
     Extra::kNone,
     [](const Load& capacity, const Load&) { return Bytes(capacity.memory); }},
    {{"hami_gpu_core_limit_ratio", "GPUDeviceCoreLimit"},
     "Compute that the card offers, in percent.",
     Extra::kNone,
     [](const Load& capacity, const Load&) { return Plain(capacity.cores); }},
    {{"hami_gpu_memory_allocated_bytes", "GPUDeviceMemoryAllocated"},
     "Memory booked on the card.",
     Extra::kCores,
     [](const Load&, const Load& booked) { return Bytes(booked.memory); }},
    {{"hami_gpu_core_allocated_ratio", "GPUDeviceCoreAllocated"},
     "Compute booked on the card, in percent.",
     Extra::kNone,
     [](const Load&, const Load& booked) { return Plain(booked.cores); }},
    {{"hami_gpu_shared_count", "GPUDeviceSharedNum"},
     "Containers booked on the card.",
     Extra::kNone,
     [](const Load&, const Load& booked) { return Plain(booked.slots); }},
    {{"hami_node_gpu_overview", "nodeGPUOverview"},
     "Bytes booked on the card, with its size in the labels.",
     Extra::kCoresAndMemory,
     [](const Load&, const Load& booked) { return Bytes(booked.memory); }},
    {{"hami_node_gpu_memory_allocated_ratio", "nodeGPUMemoryPercentage"},
     "The part of the card's memory that is booked. Swappable pods can take it past 1.",
     Extra::kLegacyHasNoType,
     [](const Load& capacity, const Load& booked) {
       return capacity.memory == 0 ? 0 : Plain(booked.memory) / Plain(capacity.memory);
     }},
};

class Writer {
 public:
  Writer(Page& page, bool legacy) : page_(page), legacy_(legacy) {}

  void Cards(const std::vector<NodeLoad>& nodes) {
    std::vector<std::pair<Labels, const CardLoad*>> rows;
    for (const NodeLoad& node : nodes) {
      for (const CardLoad& load : node.cards) {
        rows.emplace_back(
            Labels{kZone,
                   {Pick({"node", "nodeid"}), node.node->name},
                   {Pick({"device_uuid", "deviceuuid"}), load.card->uuid},
                   {Pick({"device_index", "deviceidx"}), to_string(load.card->index)}},
            &load);
      }
    }
    for (const CardFamily& family : kCardFamilies) {
      page_.Gauge(Pick(family.name), family.help);
      for (const auto& [labels, load] : rows) {
        page_.Add(labels, Describe(*load->card, family.extra),
                  family.value(load->card->capacity, load->booked));
      }
    }
  }

  void Slices(const Records<BookedPod>& pods) {
    std::vector<std::pair<Labels, Load>> rows;
    for (const BookedPod* pod : OnePerName(pods)) {
      std::map<std::pair<size_t, std::string_view>, Load> slices;
      for (const Tenant& each : TenantsOf(*pod)) {
        slices[{each.container, each.slice->uuid}] += {1, each.slice->memory, each.slice->cores};
      }
      for (const auto& [key, load] : slices) {
        rows.emplace_back(Labels{kZone,
                                 {Pick({"namespace", "podnamespace"}), pod->booking.name_space},
                                 {Pick({"node", "nodename"}), pod->booking.node},
                                 {Pick({"pod", "podname"}), pod->name},
                                 {Pick({"container_index", "containeridx"}), to_string(key.first)},
                                 {Pick({"device_uuid", "deviceuuid"}), key.second}},
                          load);
      }
    }
    page_.Gauge(Pick({"hami_vgpu_memory_allocated_bytes", "vGPUMemoryAllocated"}),
                "Memory booked for a container on a card.");
    for (const auto& [labels, load] : rows) page_.Add(labels, Bytes(load.memory));
    page_.Gauge(Pick({"hami_vgpu_core_allocated_ratio", "vGPUCoreAllocated"}),
                "Compute booked for a container on a card, in percent.");
    for (const auto& [labels, load] : rows) page_.Add(labels, Plain(load.cores));
  }

  void Quotas(const std::vector<QuotaUse>& uses) {
    page_.Gauge(Pick({"hami_resource_quota_used", "QuotaUsed"}),
                "What is booked against a namespace's quota, in MiB or percent.");
    for (const QuotaUse& use : uses) {
      page_.Add({kZone,
                 {Pick({"namespace", "quotanamespace"}), use.name_space},
                 {Pick({"quota_name", "quotaName"}), use.resource},
                 {"limit", to_string(use.limit)}},
                Plain(use.used));
    }
    if (legacy_) return;
    page_.Gauge("hami_resource_quota_limit", "A namespace's quota, in MiB or percent.");
    for (const QuotaUse& use : uses) {
      page_.Add({kZone, {"namespace", use.name_space}, {"quota_name", use.resource}},
                Plain(use.limit));
    }
  }

 private:
  const char* Pick(Name name) const { return legacy_ ? name.legacy : name.current; }

  Labels Describe(const placement::Card& card, Extra extra) const {
    Labels labels;
    if (legacy_ && extra == Extra::kLegacyHasNoType) return labels;
    labels.Add(Pick({"device_type", "devicetype"}), card.type);
    if (extra == Extra::kCores || extra == Extra::kCoresAndMemory) {
      labels.Add(Pick({"device_cores", "devicecores"}), to_string(card.capacity.cores));
    }
    if (extra == Extra::kCoresAndMemory) {
      labels.Add(Pick({"device_memory_limit", "devicememorylimit"}),
                 to_string(card.capacity.memory));
    }
    return labels;
  }

  // A pod can be bound before the end of an earlier one of its name has been seen, and two series
  // with the same labels would spoil the scrape.
  static std::vector<const BookedPod*> OnePerName(const Records<BookedPod>& records) {
    std::vector<const BookedPod*> pods;
    pods.reserve(records.size());
    for (const auto& record : records) pods.push_back(record.get());
    const auto name = [](const BookedPod* pod) {
      return std::tie(pod->booking.name_space, pod->name);
    };
    std::ranges::sort(pods, {}, name);
    pods.erase(std::ranges::unique(pods, {}, name).begin(), pods.end());
    return pods;
  }

  Page& page_;
  const bool legacy_;
};

}  // namespace

void AddHamiSeries(const Snapshot& snapshot, const std::vector<NodeLoad>& nodes,
                   const Options& options, Page& page) {
  const std::vector<QuotaUse> uses = QuotaUsesOf(snapshot, options.vendor);
  for (const bool legacy : {false, true}) {
    if (legacy && !options.legacy_metrics) break;
    Writer writer(page, legacy);
    writer.Cards(nodes);
    writer.Slices(snapshot.pods);
    writer.Quotas(uses);
  }
}

}  // namespace aliquot::report
