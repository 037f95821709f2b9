#pragma once

#include "agent/cards/snapshot.h"
#include "agent/cards/survey.h"

namespace aliquot::agent::cards {

// Sets `links` and `asymmetric_links` for the snapshot's cards that have wiring, by HAMi's scores.
void ScoreLinks(const std::map<std::string, Wiring>& wiring, Snapshot& snapshot);

}  // namespace aliquot::agent::cards
