// What a card's mode means for what the node offers (docs/mig.md). No I/O.
#pragma once

#include "agent/cards/snapshot.h"
#include "agent/cards/survey.h"
#include "agent/settings/settings.h"

namespace aliquot::agent::cards {

// Null if its mode is no obstacle to offering the card.
const char* WhyModeUnfit(const SeenCard& seen, const settings::Settings& settings);

// Changes a card that was described as a shared one. Returns why it takes no pods, or nothing.
std::string ApplyMode(const SeenCard& seen, const settings::Settings& settings, Card& card);

// Puts the devices of cards that the administrator has split in place of those cards.
void OfferStaticDevices(const settings::Settings& settings, Snapshot& snapshot);

void WithholdPlaces(const Withheld& withheld, Snapshot& snapshot);

}  // namespace aliquot::agent::cards
