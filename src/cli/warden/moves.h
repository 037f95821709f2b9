// Parking a tenant and waking it: a swap, inside a closed gate.
//
// The grant says "parked" from before the gate closes until after the last process is unlocked.
// Wherever a warden is killed, the next one therefore knows that there is a move to finish.
#pragma once

#include "cli/control/swap.h"
#include "tenant/ledger.h"

namespace aliquot::cli::warden {

// For the calls that are under way, and then again for the work that they leave in flight.
inline constexpr Nanos kTimeToComeToRest = 10 * kSecond;

// Whether threads of the tenant are in a CUDA call, or wait at its gate.
tenant::Ledger::Threads PeekThreads(const tenant::Folder& folder, const Path& ledger);

// On an Error the tenant runs on, unless its grant still says "parked".
void Park(Machine& machine, control::Controller& controller,
          const control::DeferredInterruptions& signals);

// On an Error it is still parked.
void Wake(Machine& machine, control::Controller& controller,
          const control::DeferredInterruptions& signals);

// Leaves a tenant that a killed warden was moving either running or wholly parked.
void FinishMove(Machine& machine, control::Controller& controller,
                const control::DeferredInterruptions& signals);

// Its checkpointed processes.
std::vector<control::Member> MembersAway(Machine& machine, const control::Controller& controller);

}  // namespace aliquot::cli::warden
