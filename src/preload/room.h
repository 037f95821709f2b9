// What a thread does when the card, and not its limit, is short of memory: it says on the board
// what it wants, and waits while swappable tenants are parked for it (docs/parking.md).
#pragma once

namespace aliquot::preload {

// After a call has run out of memory, and before the thread leaves the gate.
void NoteFailure(bool first);

// After that, outside the gate and all locks. True if the call should be made again.
bool WaitForRoom();

// When that call has succeeded, or failed for good.
void StopWanting();

}  // namespace aliquot::preload
