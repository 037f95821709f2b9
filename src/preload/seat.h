// This process's place on one card: its column in each ledger, its record on the board, and who the
// driver takes it for. Memory and compute limits both stand on it.
#pragma once

#include "identity/identity.h"
#include "preload/real_driver.h"
#include "preload/tenancy.h"
#include "tenant/board.h"

namespace aliquot::preload {

// Hidden cards included. Null without NVML.
nvmlDevice_t FindNvmlDevice(const Uuid& uuid);

class Seat {
 public:
  // `ordinal` stands in for NVML's index on a machine without NVML.
  Seat(Tenancy& tenancy, const Uuid& uuid, size_t ordinal);

  Tenancy& tenancy() const { return tenancy_; }
  const Uuid& uuid() const { return uuid_; }
  nvmlDevice_t nvml_device() const { return nvml_device_; }
  tenant::Ledger::CardIndex column(size_t level) const { return columns_[level]; }
  tenant::LedgerCard& shared(size_t level) const {
    return tenancy_.ledger(level).card(columns_[level]);
  }
  Limits LimitsAt(size_t level) const { return tenancy_.LimitsOn(level, uuid_, nvml_index_); }

  // Whether the tenant has used more than one card.
  bool HasOtherCards() const {
    const tenant::Ledger& ledger = tenancy_.ledger(tenancy_.depth() - 1);
    return ledger.description().card_capacity > 1 && ledger.card(1).key != 0;
  }

  // Puts the record on the board, once. A process that only asks about the card never does.
  void Publish();

  // What the rules of parking know the tenant by.
  uint64_t party_key() const { return party_key_.load(std::memory_order_relaxed); }
  tenant::OwnRecord& record() { return record_; }

  // What never changes in this process's record.
  const tenant::Record& self() const { return self_; }

  void SetIdentity(identity::Identity identity);
  uint32_t driver_pid() const { return driver_pid_.load(std::memory_order_relaxed); }

  // NVML's figure for this process, 0 if it has no context, or nothing if NVML cannot tell.
  std::optional<uint64_t> MeasureHeld() const;

 private:
  void ForgiveTheDeparted();

  Tenancy& tenancy_;
  Uuid uuid_;
  nvmlDevice_t nvml_device_;
  size_t nvml_index_;
  std::array<tenant::Ledger::CardIndex, kMaxNesting> columns_ = {};
  std::atomic<uint32_t> driver_pid_ = 0;

  Mutex publish_mutex_;
  std::atomic<bool> published_ = false;
  std::atomic<uint64_t> party_key_ = 0;
  tenant::Mapping membership_;
  tenant::Record self_;
  tenant::OwnRecord record_;
};

// The limits of every level, kept current. For use under the owner's own lock.
class CurrentLimits {
 public:
  std::span<const Limits> Of(const Seat& seat) {
    const uint32_t version = seat.tenancy().version();
    const size_t depth = seat.tenancy().depth();
    if (version != version_) {
      for (size_t level = 0; level < depth; ++level) limits_[level] = seat.LimitsAt(level);
      version_ = version;
    }
    return {limits_.data(), depth};
  }

 private:
  uint32_t version_ = 0;
  std::array<Limits, kMaxNesting> limits_;
};

}  // namespace aliquot::preload
