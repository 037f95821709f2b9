#include "agent/plugin/instance_series.h"

#include "metrics/build_info.h"

namespace aliquot::agent::plugin {
namespace {

using metrics::Labels;

// Containers may have the same instance, and an ended pod the name of a new one.
class InfoFamily {
 public:
  void Add(Labels labels) {
    labels.Add(metrics::kZone.first, metrics::kZone.second);
    series_.emplace(labels.text(), labels);
  }

  void Write(metrics::Page& page, const char* name, const char* help) const {
    if (!series_.empty()) page.Gauge(name, help);
    for (const auto& [text, labels] : series_) page.Add(labels, 1);
  }

 private:
  std::map<std::string, Labels> series_;
};

}  // namespace

void AddInstanceSeries(metrics::Page& page, const std::vector<store::Record>& records,
                       const cards::Snapshot& cards, const std::string& node, bool legacy_names) {
  InfoFamily devices, instances, legacy_devices, legacy_instances;
  for (const store::Record& record : records) {
    for (size_t position = 0; position < record.devices.size(); ++position) {
      const placement::Slice& slice = record.slices[position];
      const cards::MigDevice& device = record.devices[position];
      const cards::Card* card = cards.Find(slice.uuid);
      if (card == nullptr || !slice.instance) continue;
      const std::string index = std::to_string(card->offer.index);
      const std::string id = std::to_string(device.gpu_instance);
      const auto with_device = [&](Labels labels) {
        return labels.Add("device_uuid", slice.uuid)
            .Add("mig_uuid", device.uuid)
            .Add("profile", device.profile)
            .Add("gpu_instance_id", id)
            .Add("compute_instance_id", std::to_string(device.compute_instance));
      };
      devices.Add(with_device({{"namespace", record.name_space},
                               {"pod", record.pod},
                               {"container", record.container},
                               {"vdevice_index", std::to_string(position)}}));
      instances.Add(with_device({{"node", node},
                                 {"device_index", index},
                                 {"placement_start", std::to_string(slice.instance->span.start)},
                                 {"placement_size", std::to_string(slice.instance->span.size)}}));
      if (!legacy_names) continue;
      legacy_devices.Add({{"podnamespace", record.name_space},
                          {"podname", record.pod},
                          {"ctrname", record.container},
                          {"vdeviceid", std::to_string(position)},
                          {"deviceuuid", slice.uuid},
                          {"instanceid", id}});
      legacy_instances.Add({{"nodeid", node},
                            {"deviceuuid", slice.uuid},
                            {"deviceidx", index},
                            {"migname", device.profile + "-" + id}});
    }
  }
  constexpr const char* kDeviceHelp = "1 for each MIG device that a container was given.";
  constexpr const char* kInstanceHelp = "1 for each MIG instance that the agent has made.";
  devices.Write(page, "hami_mig_device_info", kDeviceHelp);
  instances.Write(page, "hami_node_gpu_mig_instance_info", kInstanceHelp);
  legacy_devices.Write(page, "MigInfo", kDeviceHelp);
  legacy_instances.Write(page, "nodeGPUMigInstance", kInstanceHelp);
}

}  // namespace aliquot::agent::plugin
