// The gate on every CUDA entry point (docs/parking.md).
//
// While a process is locked for a swap, its calls block inside the driver, where nobody sees them.
// So a swappable tenant's calls are counted as they pass. Its warden closes the gate, parks it once
// no call is inside, and brings it back when one waits outside. In any other process the gate is
// open.
//
// The gate is also where a call that found the card full waits for room, and is made again.
#pragma once

// NOLINTBEGIN(modernize-macro-to-enum): gate.S needs these too.
#define GATE_HOOKED 0
#define GATE_TAKING 1    // One of ALIQUOT_TAKING_HOOKS.
#define GATE_UNHOOKED 2  // The address is that of a slot, which holds the function's or is empty.

#define GATE_OUT_OF_MEMORY 2
#define GATE_STACK_WORDS 12  // An even number, and more than any entry point has.
#define GATE_DOOR_BYTES 16
#define GATE_SPARE_DOORS 2048
// NOLINTEND(modernize-macro-to-enum)

#ifndef __ASSEMBLER__
#include <string_view>

namespace aliquot::preload {

class Process;

// Whether the process is in a swappable tenant. This only reads the grant.
bool IsGated();

// What to give a program in place of a driver function that has no hook: a door to it if the
// process is gated, and else the function.
void* BehindGate(void* function);

// Whether this is the door of an entry point without a hook.
bool IsUnhookedDoor(const void* code);

bool IsUnhookedName(std::string_view name);

// For the exit handler, after which the driver's own run. Brings the tenant back, and keeps it.
void EnterGateForGood();

// For a call that must not wake the tenant: keeps it from being parked, unless it already is.
class GateVisit {
 public:
  explicit GateVisit(Process& process);
  ~GateVisit();
  GateVisit(const GateVisit&) = delete;
  GateVisit& operator=(const GateVisit&) = delete;

  bool may_call_cuda() const { return may_call_cuda_; }

 private:
  Process& process_;
  bool may_call_cuda_ = true;
};

}  // namespace aliquot::preload
#endif
