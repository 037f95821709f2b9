// What a container is started with (docs/agent.md). No I/O.
#pragma once

#include "agent/cards/simulation.h"
#include "agent/cards/snapshot.h"
#include "agent/cdi/generate.h"
#include "agent/kubelet/messages.h"
#include "agent/plugin/options.h"
#include "agent/store/library.h"
#include "agent/store/record.h"

namespace aliquot::agent::plugin {

// What the container's runtime calls its cards, all of which are in `cards`.
std::vector<std::string> CardNames(const store::Record& record, const cards::Snapshot& cards,
                                   const Options& options);

// Has the container's runtime show it its cards, all of which are in `cards`.
void AddCards(const store::Record& record, const cards::Snapshot& cards, const Options& options,
              kubelet::Additions& additions);

// The same by the CDI strategies. `names` are qualified.
void AddCdiDevices(const store::Record& record, const std::vector<std::string>& names,
                   const Options& options, kubelet::Additions& additions);

// The cards, and the instances that containers have on them.
cdi::Offer CdiOfferOf(const cards::Snapshot& cards, const std::vector<store::Record>& records);

// Makes the container a tenant.
void AddLimits(const store::Record& record, const store::Library& library, const Options& options,
               kubelet::Additions& additions);

void AddSimulator(const cards::Injection& injection, kubelet::Additions& additions);

}  // namespace aliquot::agent::plugin
