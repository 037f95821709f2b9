#include "agent/plugin/mixed_resources.h"

#include "agent/plugin/additions.h"

namespace aliquot::agent::plugin {
namespace {

// As if the resource's devices were all that the node had.
cards::Snapshot ViewOfResource(cards::Snapshot snapshot, const std::string& resource) {
  snapshot.cards = std::move(snapshot.mixed_devices);
  std::erase_if(snapshot.cards, [&](const cards::Card& device) {
    return cards::MixedResourceOf(device.static_profile) != resource;
  });
  return snapshot;
}

}  // namespace

std::optional<Registration::State> MixedResources::Advance(const cards::Snapshot& cards) {
  for (const cards::Card& device : cards.mixed_devices) {
    const std::string resource = cards::MixedResourceOf(device.static_profile);
    const auto prefer = [](const kubelet::Choice& choice) { return choice.must_include; };
    const kubelet::Handlers handlers = {
        prefer, std::bind_front(&MixedResources::Allocate, this, resource), wake_};
    registrations_.try_emplace(resource, node_.options, resource, handlers);
  }
  std::optional<Registration::State> worst;
  for (auto& [resource, registration] : registrations_) {
    const cards::Snapshot view = ViewOfResource(cards, resource);
    const Registration::State state = registration.Advance(view);
    if (!view.cards.empty() && (!worst || worst->waiting_for.empty())) worst = state;
  }
  return worst;
}

kubelet::Additions MixedResources::Allocate(const std::string& resource,
                                            const kubelet::DeviceIds& ids) const {
  const auto all = node_.cards.snapshot();
  const cards::Snapshot view = ViewOfResource(*all, resource);
  store::Record record;
  record.uid = ids.empty() ? "" : ids.front();  // The pod is unknown. This names CDI's annotation.
  for (const std::string& id : ids) {
    const cards::Card* device = view.Find(id);
    if (device == nullptr || !device->offer.healthy) {
      ++counts_.refused;
      const std::string problem = device == nullptr ? " is not a device of " + resource
                                                    : " is not healthy: " + device->fault;
      throw std::runtime_error(std::string("aliquot-agent: ").append(id).append(problem));
    }
    record.slices.push_back({id, device->offer.vendor});
  }
  kubelet::Additions additions;
  AddCards(record, view, node_.options, additions);
  if (node_.cdi != nullptr) {
    const auto names = node_.cdi->NamesFor(ids, CdiOfferOf(*all, store_.Read().records));
    AddCdiDevices(record, names, node_.options, additions);
  }
  if (node_.simulation != nullptr) AddSimulator(node_.simulation->ForContainer(ids), additions);
  ++counts_.served;
  return additions;
}

}  // namespace aliquot::agent::plugin
