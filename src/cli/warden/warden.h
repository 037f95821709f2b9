// Parks one swappable tenant when its turn has come, and brings it back when it makes a CUDA call
// (docs/parking.md).
#pragma once

#include "cli/control/room_wish.h"
#include "cli/error.h"
#include "cli/warden/bell.h"
#include "cli/warden/fitness.h"
#include "cli/warden/moves.h"

namespace aliquot::cli::warden {

struct Orders {
  Nanos min_residency = parking::kDefaultMinResidency;

  // Look unasked, and leave memory that is granted to others before they need it.
  bool keeps_watch = false;
};

// Thrown if the tenant has a warden already.
class AlreadyAttended : public Error {
 public:
  using Error::Error;
};

class Warden {
 public:
  // Throws an Error unless the tenant is swappable, and the caller may control it.
  Warden(Machine& machine, const std::string& name, const Orders& orders,
         const control::DeferredInterruptions& signals);

  // Returns when the tenant has ended, or a signal has come and no move is under way.
  void Run();

 private:
  // These return whether to look again soon.
  bool Look(const Grant& grant);
  bool LookWhileResident(const Grant& grant);
  bool LookWhileParked(const Grant& grant);

  bool IsStillOurs() const;
  bool IsOwnTenant(const parking::Party* party) const;
  void Leave();
  void Return();
  void Settle(const control::Controller& controller);
  void BackOff(const Error& error, Nanos first, Nanos last);
  void NoteObstacle(const std::string& reason, Nanos lasting);
  void Publish();

  Machine& machine_;
  const std::string name_;
  const tenant::Folder folder_;
  const Orders orders_;
  const control::DeferredInterruptions& signals_;

  std::string label_;
  Path ledger_;
  Path lock_path_;
  tenant::Fd lock_;
  std::optional<Bell> bell_;
  parking::OwnStanding published_;
  parking::Standing standing_;
  control::SceneReader scenes_{machine_};
  Fitness fitness_{machine_, name_};

  std::string unfit_;     // What fitness_ last said,
  Nanos checked_at_ = 0;  // and when.
  Nanos settled_at_ = 0;
  Nanos retry_at_ = 0;
  Nanos retry_after_ = 0;
  Nanos parked_at_ = 0;
  Nanos last_parking_ = 0;
  Nanos last_waking_ = 0;
};

}  // namespace aliquot::cli::warden
