// Asking for the room that a swapped tenant needs to come back (docs/parking.md).
#pragma once

#include <memory>

#include "cli/control/controller.h"
#include "cli/control/interruptions.h"
#include "cli/control/members.h"
#include "cli/machine.h"
#include "parking/scene.h"

namespace aliquot::cli::control {

// Sets `standing.needs` to what these checkpointed members need on each card.
void NoteNeeds(const std::vector<Member>& away, parking::Standing& standing);

class SceneReader {
 public:
  explicit SceneReader(Machine& machine) : machine_(machine), cards_(machine.Cards()) {}

  // Null if the card has no swappable tenant. Valid until the next call.
  parking::Scene* Read(const Uuid& card, parking::Bells bells);

  // The worst of the rulings on the needs of a tenant that is away. Rings the wardens now and then.
  parking::Ruling RuleOnReturn(const Grant& grant, const parking::Standing& standing);

 private:
  Machine& machine_;
  const std::vector<Card> cards_;
  const std::unique_ptr<parking::Scene> scene_ = std::make_unique<parking::Scene>();
  parking::Ringer ringer_;
};

// For `resume`: waits while swappable tenants are parked for these members. It returns as well if
// that cannot help, and the caller then finds the room short.
void AwaitRoom(Machine& machine, const Controller& controller, const std::vector<Member>& away,
               const DeferredInterruptions& signals);

}  // namespace aliquot::cli::control
