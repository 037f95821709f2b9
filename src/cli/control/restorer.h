// Brings checkpointed processes back onto their cards, and never asks the driver for a restore
// that may not fit: one that runs out of memory can make all later ones fail.
#pragma once

#include <list>

#include "cli/control/checkpointer.h"
#include "tenant/reservation.h"

namespace aliquot::cli::control {

class Restorer {
 public:
  Restorer(Machine& machine, const Grant& grant)
      : machine_(machine),
        holder_(grant.swappable ? tenant::ReservedFor::kSwappable : tenant::ReservedFor::kGranted) {
  }

  // Keeps other tenants out of the room that the member needs, until it is restored.
  void Reserve(const Member& member);

  // Reserves room that is granted to the tenant but that its members do not need yet.
  void KeepUnused(const Uuid& card, uint64_t bytes);

  // Reserves the room of all that lack it, and throws an Error unless it is really free.
  void SecureRoom(const std::vector<Member>& members);

  // After SecureRoom. Leaves the members locked.
  void Restore(const Checkpointer& checkpointer, const std::vector<Member>& members);

  // Drops all reservations.
  void Release();

 private:
  void RequireFree(const std::vector<Member>& members) const;

  Machine& machine_;
  const tenant::ReservedFor holder_;
  std::map<pid_t, std::list<tenant::Reservation>> reservations_;
  std::list<tenant::Reservation> unused_;
  std::map<uint64_t, uint64_t> unused_bytes_;  // By Uuid::Key().
};

}  // namespace aliquot::cli::control
