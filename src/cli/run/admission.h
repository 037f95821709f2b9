// Creating a tenant where there is room, or joining the one of that name.
#pragma once

#include "cli/machine.h"
#include "cli/run/outer.h"
#include "cli/run/room.h"
#include "cli/run/signals.h"
#include "tenant/folder.h"

namespace aliquot::cli {

// Optional fields are empty unless the user gave the option.
struct Application {
  std::string name;
  bool may_join = false;  // The user chose the name.
  bool wait = false;
  std::optional<MemoryAmount> memory;
  std::optional<int> compute;
  std::optional<int> priority;
  bool borrow = false;
  bool swappable = false;
  std::optional<std::string> cards;
  std::string cards_source = "--gpu";
  bool use_broker = false;
};

// Keeps a tenant alive. The last member to leave removes the folder.
class Membership {
 public:
  Membership(const tenant::Folder& folder, tenant::Mapping lock)
      : folder_(folder), lock_(std::move(lock)) {}
  Membership(Membership&&) = default;
  ~Membership() {
    if (lock_.valid()) Leave();
  }

  const tenant::Folder& folder() const { return folder_; }

  // May be called again, to remove the folder after a member that could not.
  void Leave();

 private:
  tenant::Folder folder_;
  tenant::Mapping lock_;
};

// Throws an Error, or Interrupted.
Membership Admit(Machine& machine, const std::optional<Outer>& outer,
                 const Application& application, const HeldSignals& signals);

}  // namespace aliquot::cli
