#include "preload/tenancy.h"

#include <cerrno>

#include "preload/log.h"

namespace aliquot::preload {
namespace {

// How soon a grant file that was changed without an announcement is obeyed.
constexpr Nanos kFileCheckInterval = 250 * kMillisecond;

// Creating and entering a folder can each lose a race with another process's sweep.
constexpr int kFolderAttempts = 20;

template <typename Number>
Number Tighter(Number limit, Number other) {
  return limit == 0 || (other != 0 && other < limit) ? other : limit;
}

// These two are empty if there is no such grant.
Path NamedGrant() {
  const char* named = secure_getenv(tenant::kGrantVariable);
  return named != nullptr && *named != '\0' ? tenant::Absolute(named) : Path();
}

Path FixedGrant() {
  struct stat status {};
  const bool present = lstat(tenant::kFixedGrantPath, &status) == 0 || errno == EACCES;
  return Path(present ? tenant::kFixedGrantPath : "");
}

}  // namespace

std::optional<bool> Tenancy::PeekSwappable() {
  Grant grant;
  GrantPaths paths;
  paths.outer = FixedGrant();
  if (paths.outer.empty()) paths.outer = NamedGrant();
  for (size_t hops = 0; !paths.outer.empty() && hops <= kMaxNesting; ++hops) {
    if (paths.outer.view() == kOuterEnvironment) return false;
    if (!tenant::ReadGrant(Path(paths.outer), grant, &paths).ok()) return std::nullopt;
  }
  return grant.swappable;
}

Status Tenancy::Open() {
  ALIQUOT_RETURN_IF_ERROR(tenant::ReadEnvironmentLimits(environment_));
  ALIQUOT_RETURN_IF_ERROR(AddChain(NamedGrant()));
  ALIQUOT_RETURN_IF_ERROR(AddChain(FixedGrant()));
  if (depth_ == 0) return environment_.any() ? AddEnvironment() : Status();

  for (const CardGrant& card : levels_[0]->grant.cards()) {
    const auto grants_it = [&](const Level* level) {
      return level->grant_file.empty() || level->grant.Find(card.uuid) != nullptr;
    };
    if (std::all_of(levels_.begin(), levels_.begin() + depth_, grants_it)) {
      visible_[visible_count_++] = card.uuid;
    }
  }
  swappable_ = outermost().grant.swappable;
  Refresh(Now());
  return {};
}

Status Tenancy::AddChain(Path grant_file) {
  for (size_t hops = 0; !grant_file.empty(); ++hops) {
    if (grant_file.view() == kOuterEnvironment) return AddEnvironment();
    if (hops == kMaxNesting) return Status::Error("grants nest more than %zu deep", kMaxNesting);
    Level* level = New<Level>();
    if (level == nullptr) return Status::Error("out of host memory");
    level->grant_file = grant_file;
    if (const Status read = tenant::ReadGrant(grant_file, level->grant, &level->paths);
        !read.ok()) {
      Delete(level);
      return read;
    }
    grant_file = level->paths.outer;
    // Without the folder the limits still hold, and EnterFolder reports what is lost.
    (void)tenant::Folder(level->paths.runtime, level->grant.name.view()).Enter(level->membership);
    ALIQUOT_RETURN_IF_ERROR(Add(level));
  }
  return {};
}

Status Tenancy::AddEnvironment() {
  Path ledger;
  ALIQUOT_RETURN_IF_ERROR(tenant::PrepareEnvironmentLedger(environment_, ledger));
  Level* level = New<Level>();
  if (level == nullptr) return Status::Error("out of host memory");
  level->paths.ledger = ledger;
  level->paths.runtime = tenant::RuntimeDirectory();
  return Add(level);
}

Status Tenancy::Add(Level* level) {
  Status status = tenant::Ledger::Create(level->paths.ledger);
  if (status.ok()) status = level->ledger.Join(level->paths.ledger);
  // A container's grant can be reached both by its fixed path and through an inner grant.
  const auto is_same = [&](const Level* other) {
    return other->ledger.key() == level->ledger.key();
  };
  if (status.ok() && std::none_of(levels_.begin(), levels_.begin() + depth_, is_same)) {
    if (depth_ < kMaxNesting) {
      epochs_[depth_].announced = &level->ledger.header().grant_epoch;
      epochs_[depth_].seen = level->ledger.grant_epoch();
      levels_[depth_++] = level;
      return {};
    }
    status = Status::Error("grants nest more than %zu deep", kMaxNesting);
  }
  Delete(level);
  return status;
}

std::optional<std::span<const Uuid>> Tenancy::visible_cards() const {
  if (levels_[0]->grant_file.empty()) return std::nullopt;
  return std::span(visible_.data(), visible_count_);
}

Limits Tenancy::LimitsOn(size_t index, const Uuid& card, size_t nvml_index) {
  const Lock lock(mutex_);
  const Level& level = *levels_[index];
  if (level.grant_file.empty()) {
    const auto given = environment_.ForCard(nvml_index);
    return {given.memory_bytes,
            {given.compute, environment_.policy.value_or(Policy::kForce),
             environment_.priority.value_or(kDefaultPriority)}};
  }
  // On a card that is not granted, nothing fits.
  const CardGrant* found = level.grant.Find(card);
  const CardGrant granted = found != nullptr ? *found : CardGrant{card, 1, 1};
  Limits limits = {granted.memory_bytes,
                   {granted.compute, level.grant.policy, level.grant.priority}};
  if (index > 0 || outermost().grant_file.empty()) return limits;

  // The variables can only tighten a grant.
  const auto position = std::ranges::find(visible_, card) - visible_.begin();
  const auto given = environment_.ForCard(static_cast<size_t>(position));
  limits.memory_bytes = Tighter(limits.memory_bytes, given.memory_bytes);
  if (environment_.policy == Policy::kForce) limits.terms.policy = Policy::kForce;
  if (given.compute != 0 && limits.terms.share == 0) {
    limits.terms.policy = environment_.policy == Policy::kBorrow ? Policy::kBorrow : Policy::kForce;
  }
  limits.terms.share = Tighter(limits.terms.share, given.compute);
  limits.terms.priority =
      std::max(limits.terms.priority, environment_.priority.value_or(INT32_MIN));
  return limits;
}

TenantName Tenancy::InnerName() {
  const Lock lock(mutex_);
  return depth_ > 1 ? levels_[0]->grant.name : TenantName();
}

TenantName Tenancy::OutermostName() {
  const Lock lock(mutex_);
  return outermost().grant.name;
}

Status Tenancy::EnterFolder(const Uuid& card, const Limits& limits, tenant::Folder& folder,
                            tenant::Mapping& membership) {
  if (!outermost().grant_file.empty()) {
    folder = tenant::Folder(runtime(), OutermostName().view());
    return folder.Enter(membership);
  }
  Grant grant;
  grant.policy = limits.terms.policy;
  grant.priority = limits.terms.priority;
  grant.from_environment = true;
  ALIQUOT_RETURN_IF_ERROR(grant.AddCard({card, limits.memory_bytes, limits.terms.share}));
  // The name stands for the contents, so a folder never has to change, and none is ever out of
  // date.
  GrantText contents = FormatGrant(grant, nullptr);
  contents.AppendFormat("%lx %u", outermost().ledger.key(), geteuid());
  grant.name = TenantName::Format("%s%08lx", kEnvironmentPrefix, Hash(contents.view()) >> 32U);
  folder = tenant::Folder(runtime(), grant.name.view());

  Status status = folder.Enter(membership);
  for (int attempt = 0; !status.ok() && attempt < kFolderAttempts; ++attempt) {
    ALIQUOT_RETURN_IF_ERROR(tenant::PrepareRuntimeDirectory(runtime()));
    tenant::RemoveStaleTenants(runtime());
    status = folder.Create(grant, nullptr, membership);
    if (status.error_number() != EEXIST) break;
    usleep(static_cast<useconds_t>(attempt) * 100);
    status = folder.Enter(membership);
  }
  return status;
}

void Tenancy::Refresh(Nanos now) {
  const bool due = now >= next_check_.load(std::memory_order_relaxed);
  if (!due && !NeedsAttention()) return;
  const Lock lock(mutex_);
  if (due) next_check_ = now + kFileCheckInterval;
  std::array<uint32_t, kMaxNesting> epochs = {};
  bool paused = false;
  for (size_t index = 0; index < depth_; ++index) {
    Level& level = *levels_[index];
    epochs[index] = level.ledger.grant_epoch();
    if (level.grant_file.empty()) continue;
    if (epochs[index] != epochs_[index].seen || level.unreadable ||
        (due && level.grant_watch.Changed(level.grant_file))) {
      Reread(level);
    }
    paused |= level.grant.state != RunState::kRunning;
  }
  // In this order, so that no launch finds the change seen and the pause not yet on.
  paused_ = paused;
  parked_ = outermost().grant.parked;
  for (size_t index = 0; index < depth_; ++index) epochs_[index].seen = epochs[index];
}

void Tenancy::Reread(Level& level) {
  Grant grant;
  const Status status = tenant::ReadGrant(level.grant_file, grant, nullptr);
  if (status.ok()) {
    level.grant = grant;
    version_.fetch_add(1);
  } else if (!level.unreadable) {
    Log(LogLevel::kWarning, "%s; the last grant stays in force", status.message());
  }
  level.unreadable = !status.ok();
}

void Tenancy::SleepThroughPause() {
  size_t pausing = 0;
  {
    const Lock lock(mutex_);
    for (size_t index = 0; index < depth_; ++index) {
      if (levels_[index]->grant.state != RunState::kRunning) pausing = index;
    }
  }
  const uint32_t seen = epochs_[pausing].seen;
  if (paused()) ledger(pausing).WaitForGrantChange(seen, kFileCheckInterval);
}

void Tenancy::SleepWhileParked() {
  const uint32_t seen = epochs_[depth_ - 1].seen;
  if (parked()) outermost().ledger.WaitForGrantChange(seen, kFileCheckInterval);
}

}  // namespace aliquot::preload
