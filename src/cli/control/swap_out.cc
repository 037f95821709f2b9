#include <fmt/core.h>

#include <set>

#include "cli/control/host_memory.h"
#include "cli/control/progress.h"
#include "cli/control/reach.h"
#include "cli/control/restorer.h"
#include "cli/control/swap.h"
#include "cli/control/wording.h"
#include "cli/error.h"
#include "cli/quantities.h"
#include "core/crash_point.h"
#include "core/size.h"
#include "parking/scene.h"
#include "program/printable.h"

namespace aliquot::cli::control {
namespace {

// Left to the processes, and to the rest of the machine, beyond what the swap itself takes.
constexpr uint64_t kHostMargin = 128 * kMiB;

// Ctrl-C and the timeout are heeded between attempts.
constexpr Nanos kLockAttemptTime = kSecond;

constexpr useconds_t kPollMicroseconds = 10'000;

void RequireMovable(const Controller& controller) {
  const Census census = controller.Look();
  const SeenTenant& seen = *census.Find(controller.name());
  if (census.Chain(seen).back()->unreadable_records != 0) {
    throw Error("a record of its processes is damaged, so what they hold is not known");
  }
  for (const SeenRecord& each : seen.records) {
    const tenant::Record& record = each.record;
    switch (parking::FindObstacle(record)) {
      case parking::Obstacle::kManagedMemory:
        throw Error(fmt::format(
            "process {} holds {} of managed memory, which the driver cannot swap", record.pid,
            SizeText(record.held[static_cast<size_t>(tenant::MemoryKind::kManaged)])));
      case parking::Obstacle::kSharedMemory:
        throw Error(fmt::format(
            "process {} has shared card memory with another (IPC), which the driver cannot swap",
            record.pid));
      case parking::Obstacle::kNone:
        break;
    }
  }
}

// One attempt to swap a tenant out, with what it takes to undo it.
class Swap {
 public:
  Swap(Machine& machine, Controller& controller, const DeferredInterruptions& signals,
       Nanos timeout)
      : machine_(machine),
        controller_(controller),
        signals_(signals),
        checkpointer_(machine),
        restorer_(machine, controller.grant()),
        state_before_(controller.grant().state),
        note_before_(controller.ReadNote()),
        deadline_(Now() + timeout) {}

  // Refuses what can be refused without disturbing the tenant.
  void Check() {
    RequireMovable(controller_);
    Discover();
    RequireHostRoom(ToMove());
  }

  uint64_t Run() {
    controller_.ChangeState(RunState::kSwapped);
    CrashPoint("swap-marked");
    // A process that was already creating its first context shows up only now.
    do {
      WaitForSamplers();
      RequireMovable(controller_);
      LockAll();
    } while (Discover());
    RequireMovable(controller_);
    WriteNote();
    RequireHostRoom(ToMove());
    return CheckpointAll();
  }

  void Undo() {
    std::vector<Member> moved;
    for (const Member& member : members_) {
      const Phase now =
          touched_.contains(member.pid) ? checkpointer_.PhaseOf(member) : Phase::kGone;
      if (now == Phase::kCheckpointed) moved.push_back(member);
      if (now == Phase::kFailed) throw Error(GivenUp(member));
    }
    restorer_.SecureRoom(moved);
    restorer_.Restore(checkpointer_, moved);
    for (const Member& member : members_) {
      if (touched_.contains(member.pid) && phases_before_.at(member.pid) == Phase::kRunning &&
          checkpointer_.PhaseOf(member) == Phase::kLocked) {
        checkpointer_.Unlock(member);
      }
    }
    if (controller_.grant().state != state_before_) controller_.ChangeState(state_before_);
  }

 private:
  static std::string GivenUp(const Member& member) {
    return fmt::format("the driver has given up on process {}", member.pid);
  }

  // Reads afresh what the members hold. True if there are new ones.
  bool Discover() {
    bool any_new = false;
    for (Member& member : FindAllMembers(controller_, note_before_)) {
      if (const auto known = std::ranges::find(members_, member.pid, &Member::pid);
          known != members_.end()) {
        *known = std::move(member);
        continue;
      }
      const Phase phase = checkpointer_.PhaseOf(member);
      if (phase == Phase::kFailed) throw Error(GivenUp(member));
      phases_before_[member.pid] = phase;
      members_.push_back(std::move(member));
      any_new = true;
    }
    return any_new;
  }

  std::vector<Member> ToMove() const {
    std::vector<Member> members = members_;
    std::erase_if(members, [&](const Member& member) {
      const Phase phase = phases_before_.at(member.pid);
      return phase != Phase::kRunning && phase != Phase::kLocked;
    });
    return members;
  }

  void WaitForSamplers() const {
    while (true) {
      const Census census = controller_.Look();
      const std::vector<SeenRecord>& records = census.Find(controller_.name())->records;
      const auto sampling = std::ranges::find_if(records, [](const SeenRecord& seen) {
        return tenant::InForce(seen.record.sampling_until, Now());
      });
      signals_.ThrowIfInterrupted();
      if (sampling == records.end()) return;
      if (Now() > deadline_ + 2 * tenant::kLease) {
        throw NotAtRest(fmt::format("process {} does not heed the pause", sampling->record.pid));
      }
      usleep(kPollMicroseconds);
    }
  }

  void LockAll() {
    for (const Member& member : members_) {
      if (phases_before_.at(member.pid) != Phase::kRunning) continue;
      signals_.ThrowIfInterrupted();
      if (!touched_.insert(member.pid).second) continue;
      while (!checkpointer_.TryToLock(member, kLockAttemptTime)) {
        signals_.ThrowIfInterrupted();
        if (Now() < deadline_) continue;
        throw NotAtRest(fmt::format(
            "process {} still has work in flight (--timeout allows it longer)", member.pid));
      }
    }
  }

  // A record may hold only estimates, so NVML's figure counts where it is higher.
  void WriteNote() {
    for (const Card& card : machine_.Cards()) {
      const std::vector<CardProcess> listed = machine_.Processes(card);
      for (Member& member : members_) {
        const auto entry =
            std::ranges::find(listed, static_cast<unsigned>(member.pid), &CardProcess::pid);
        for (Holding& holding : member.holdings) {
          if (holding.card != card.uuid) continue;
          if (entry != listed.end()) holding.bytes = std::max(holding.bytes, entry->bytes);
          holding.spare = std::min<uint64_t>(holding.spare, card.free_bytes / members_.size());
        }
      }
    }
    std::vector<Holding> holdings;
    for (const Member& member : members_) {
      holdings.insert(holdings.end(), member.holdings.begin(), member.holdings.end());
    }
    controller_.WriteNote(FormatSwapNote(holdings));
    CrashPoint("swap-noted");
  }

  uint64_t CheckpointAll() {
    const std::vector<Member> members = ToMove();
    uint64_t moved = 0;
    for (size_t i = 0; i < members.size(); ++i) {
      const Member& member = members[i];
      signals_.ThrowIfInterrupted();
      const Progress progress(fmt::format("[{}/{}] moving {} of process {} to host memory", i + 1,
                                          members.size(), SizeText(member.bytes()), member.pid));
      touched_.insert(member.pid);
      checkpointer_.Checkpoint(member);
      restorer_.Reserve(member);  // Undo needs this room, until the last member is out.
      moved += member.bytes();
    }
    signals_.ThrowIfInterrupted();
    return moved;
  }

  Machine& machine_;
  Controller& controller_;
  const DeferredInterruptions& signals_;
  const Checkpointer checkpointer_;
  Restorer restorer_;
  const RunState state_before_;
  const std::string note_before_;
  const Nanos deadline_;
  std::vector<Member> members_;
  std::map<pid_t, Phase> phases_before_;
  std::set<pid_t> touched_;
};

}  // namespace

void RequireHostRoom(const std::vector<Member>& members, uint64_t beside) {
  std::map<std::string, uint64_t> needs;
  std::map<std::string, uint64_t> rooms;
  for (const Member& member : members) {
    for (const HostRoom& room : HostRoomsOf(member.pid)) {
      needs.try_emplace(room.name, kHostMargin).first->second += member.bytes();
      rooms[room.name] = Excess(room.bytes, beside);
    }
  }
  for (const auto& [name, need] : needs) {
    if (need <= rooms[name]) continue;
    throw Error(fmt::format("it needs {} of host memory, and {} has {} available", SizeText(need),
                            Printable(name), SizeText(rooms[name])));
  }
}

uint64_t SwapOut(Machine& machine, Controller& controller, const DeferredInterruptions& signals,
                 Nanos timeout) {
  const std::string& label = controller.label();
  const auto failure = [&](const std::exception& cause, const std::string& advice) {
    return MoveError(fmt::format("cannot swap {}: {}\n{}", label, cause.what(), advice), cause);
  };
  std::optional<Swap> swap;
  try {
    RequireWholeView(machine, controller);
    swap.emplace(machine, controller, signals, timeout).Check();
  } catch (const std::exception& cause) {
    throw failure(cause, label + " is as it was.");
  }
  try {
    return swap->Run();
  } catch (const std::exception& cause) {
    try {
      swap->Undo();
    } catch (const std::exception& second) {
      throw failure(cause, fmt::format("Undoing that failed too: {}\nTry `aliquot resume {}`.",
                                       second.what(), label));
    }
    throw failure(cause, label + " is as it was.");
  }
}

}  // namespace aliquot::cli::control
