#include "agent/store/live_grant.h"

#include <fmt/core.h>

#include "agent/store/files.h"
#include "core/size.h"
#include "tenant/ledger.h"

namespace aliquot::agent::store {

bool LiveGrant::TryToControl() {
  const Path path = tenant::Join(folder_.home_of_pod(), "control");
  lock_ = tenant::CreateOrOpen(path, 0600);
  if (!lock_.valid() || !tenant::SetLock(lock_, 0, tenant::LockMode::kExclusive)) {
    if (lock_.valid() && tenant::IsLockConflict(errno)) return false;
    Check(Status::SystemError("cannot lock %s", path.c_str()));
  }
  Check(tenant::ReadGrant(tenant::Join(folder_.home_of_pod(), "grant"), grant_, &paths_));
  return true;
}

void LiveGrant::LowerMemory(const Grant& target) {
  // The first look spares the tenant a moment of refusals. The second sees what it took meanwhile.
  RequireHoldsAtMost(target);
  Grant lowered = grant_;
  for (CardGrant& card : lowered.cards()) {
    const CardGrant* wanted = target.Find(card.uuid);
    if (wanted != nullptr) card.memory_bytes = std::min(card.memory_bytes, wanted->memory_bytes);
  }
  if (std::ranges::equal(lowered.cards(), grant_.cards())) return;
  Write(lowered);
  RequireHoldsAtMost(target);
}

void LiveGrant::SetAmounts(const Grant& target) {
  Grant changed = grant_;
  for (CardGrant& card : changed.cards()) {
    if (const CardGrant* wanted = target.Find(card.uuid)) card = *wanted;
  }
  Write(changed);
}

void LiveGrant::RequireHoldsAtMost(const Grant& target) const {
  tenant::Ledger ledger;
  Check(ledger.Open(paths_.ledger));
  for (const CardGrant& card : target.cards()) {
    const auto column = ledger.FindOrAddCard(card.uuid);
    if (!column) continue;
    ledger.Reap(*column);
    const uint64_t held = ledger.Total(*column);
    if (held <= card.memory_bytes) continue;
    throw std::runtime_error(fmt::format("it holds {} MiB of {}, which is more than {} MiB",
                                         (held + kMiB - 1) / kMiB, card.uuid.ToText().view(),
                                         card.memory_bytes / kMiB));
  }
}

void LiveGrant::Write(const Grant& grant) {
  Check(folder_.ChangeGrant(grant));
  grant_ = grant;
}

}  // namespace aliquot::agent::store
