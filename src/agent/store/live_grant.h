// The grant of a container that may be running.
#pragma once

#include "tenant/folder.h"

namespace aliquot::agent::store {

// Changes only the cards' amounts, since others write the rest. Members throw std::runtime_error.
class LiveGrant {
 public:
  explicit LiveGrant(const tenant::Folder& folder) : folder_(folder) {}

  // Takes the tenant's `control` lock until this object ends. The other members need it.
  [[nodiscard]] bool TryToControl();

  // Lowers the memory on each card for which `target` has less. Throws, with the figures, if the
  // tenant holds more than that, and may then have lowered it.
  void LowerMemory(const Grant& target);

  void SetAmounts(const Grant& target);

 private:
  void RequireHoldsAtMost(const Grant& target) const;
  void Write(const Grant& grant);

  const tenant::Folder folder_;
  tenant::Fd lock_;
  Grant grant_;
  GrantPaths paths_;
};

}  // namespace aliquot::agent::store
