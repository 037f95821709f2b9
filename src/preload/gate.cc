#include "preload/gate.h"

#include "parking/standing.h"
#include "preload/gate_doors.h"
#include "preload/process.h"
#include "preload/room.h"

namespace aliquot::preload {

// One call through the gate, in the frame that gate.S makes.
struct Passage {
  void* address;
  uint64_t kind;

  // gate.S sets these to zero, and calls aliquot_gate_leave if either is not.
  uint32_t counted;
  uint32_t repeated;
};
static_assert(sizeof(Passage) == 24 && GATE_OUT_OF_MEMORY == CUDA_ERROR_OUT_OF_MEMORY);

extern "C" {
// Set once the process is known not to be in a swappable tenant.
constinit std::atomic<bool> aliquot_gate_open = false;
}

namespace {

// How exactly the board tells when the last call was.
constexpr Nanos kCallTimeGrain = 20 * kMillisecond;

std::atomic<bool> known_gated = false;
std::atomic<Nanos> last_call = 0;

// A call can come from within another, by way of a tracer. Only the outermost waits.
[[gnu::tls_model("initial-exec")]] thread_local unsigned calls_of_thread = 0;

tenant::LedgerSlot& SlotOf(Process& process) {
  return process.tenancy.ledger(process.tenancy.depth() - 1).own_slot();
}

// Call it after raising `calling`. The warden closes the gate before it reads that, so one of the
// two sees the other.
bool IsClosed(Tenancy& tenancy) {
  if (tenancy.NeedsAttention()) tenancy.Refresh(Now());
  return tenancy.parked();
}

[[gnu::noinline]] void WaitUntilBack(Process& process) {
  const int error = errno;
  Tenancy& tenancy = process.tenancy;
  tenant::LedgerSlot& slot = SlotOf(process);
  const tenant::Folder folder(tenancy.runtime(), tenancy.OutermostName().view());
  ++slot.waiting;
  do {
    --slot.calling;
    parking::Ring(folder);
    tenancy.SleepWhileParked();
    ++slot.calling;
    tenancy.Refresh(Now());
  } while (tenancy.parked());
  --slot.waiting;
  errno = error;
}

void NoteCall(Process& process) {
  const Nanos now = Now(CLOCK_MONOTONIC_COARSE);
  if (now - last_call.load(std::memory_order_relaxed) < kCallTimeGrain) return;
  last_call.store(now, std::memory_order_relaxed);
  process.ForEachCardInUse(
      [&](Card& card) { tenant::OwnRecord::Store(card.seat.record()->last_call, now); });
}

// False if there is no gate to pass.
bool Enter() {
  Process* process = IsGated() ? Process::Limited() : nullptr;
  if (process == nullptr) return false;
  if (calls_of_thread++ > 0) return true;
  ++SlotOf(*process).calling;
  if (IsClosed(process->tenancy)) WaitUntilBack(*process);
  NoteCall(*process);
  return true;
}

void Leave() {
  Process* process = Process::IfOpen();
  if (--calls_of_thread == 0 && process != nullptr) --SlotOf(*process).calling;
}

}  // namespace

bool IsGated() {
  if (known_gated.load(std::memory_order_relaxed)) return true;
  if (aliquot_gate_open.load(std::memory_order_relaxed)) return false;
  const int error = errno;
  const std::optional<bool> swappable = Tenancy::PeekSwappable();
  if (swappable) (*swappable ? known_gated : aliquot_gate_open) = true;
  errno = error;
  return swappable.value_or(false);
}

// Returns the function to call.
extern "C" void* aliquot_gate_enter(Passage* passage) {
  void* function =
      passage->kind == GATE_UNHOOKED ? ResolveSlot(passage->address) : passage->address;
  passage->counted = Enter() ? 1 : 0;
  return function;
}

// Returns whether to make the call again.
extern "C" bool aliquot_gate_leave(Passage* passage, CUresult result) {
  const bool failed = result == CUDA_ERROR_OUT_OF_MEMORY && passage->kind == GATE_TAKING;
  if (failed) NoteFailure(passage->repeated == 0);
  if (passage->counted != 0) Leave();
  if (failed && WaitForRoom()) {
    passage->repeated = 1;
    return true;
  }
  if (failed || passage->repeated != 0) StopWanting();
  return false;
}

void EnterGateForGood() { Enter(); }

GateVisit::GateVisit(Process& process) : process_(process) {
  if (!IsGated()) return;
  ++SlotOf(process).calling;
  may_call_cuda_ = !IsClosed(process.tenancy);
}

GateVisit::~GateVisit() {
  if (IsGated()) --SlotOf(process_).calling;
}

}  // namespace aliquot::preload
