#include "agent/store/store.h"

#include <filesystem>

#include "agent/log.h"
#include "agent/store/files.h"
#include "agent/store/live_grant.h"
#include "core/crash_point.h"
#include "tenant/draft.h"
#include "tenant/pod_tag.h"

namespace aliquot::agent::store {
namespace {

using tenant::Folder;
using tenant::PodTag;

constexpr const char* kEnding = ".json";
constexpr const char* kClaimsFolder = "/claims";

// A container's name has no underscore.
std::string NameOf(const std::string& uid, const std::string& container) {
  return uid + "_" + container + kEnding;
}
std::string UidIn(const std::string& name) { return name.substr(0, name.rfind('_')); }

Folder FolderOf(const Record& record) {
  return {Path(record.runtime_dir), record.tenant_name().view()};
}

void PrepareRuntime(const std::string& runtime) {
  std::error_code reported_below;
  std::filesystem::create_directories(std::filesystem::path(runtime).parent_path(), reported_below);
  Check(tenant::PrepareRuntimeDirectory(Path(runtime)));
}

void RemoveFolder(const Folder& folder) {
  if (!folder.RemoveForPod()) Check(Status::Error("cannot replace %s", folder.path().c_str()));
}

tenant::PodTagText TagOf(const Record& record) {
  return FormatPodTag(PodTag{PodTag::Name(record.name_space), PodTag::Name(record.pod),
                             PodTag::Name(record.uid), PodTag::Name(record.container),
                             record.init});
}

// True if it had to be made.
bool ProvideFolder(const Record& record) {
  const Folder folder = FolderOf(record);
  if (!record.enforced() || folder.BelongsToPod()) return false;
  PrepareRuntime(record.runtime_dir);
  RemoveFolder(folder);
  GrantPaths paths;
  paths.runtime = Path(kRuntimeInside);
  paths.use_broker = record.broker;
  Check(folder.CreateForPod(GrantOf(record), paths, TagOf(record).view()));
  return true;
}

// A runtime makes an empty folder for each missing mount of a container, as when it starts one
// whose pod was deleted by force a moment before.
void RemoveEmptyMounts(const std::string& runtime) {
  tenant::ForEachTenant(Path(runtime), [&](std::string_view name) {
    const Folder folder(Path(runtime), name);
    const auto has = [](const Path& path) { return access(path.c_str(), F_OK) == 0; };
    if (!has(folder.public_grant()) && has(folder.home_of_pod()) && !folder.BelongsToPod()) {
      static_cast<void>(folder.RemoveForPod());
    }
  });
}

template <typename Visit>
void ForEachPodFolder(const std::string& runtime, const Visit& visit) {
  tenant::ForEachTenant(Path(runtime), [&](std::string_view name) {
    if (name.starts_with(kClaimTenantPrefix)) return;
    const Folder folder(Path(runtime), name);
    PodTag tag;
    if (ReadPodTag(folder, tag).ok()) visit(folder, std::string(tag.uid.view()));
  });
}

}  // namespace

std::set<std::string> Store::Contents::Libraries() const {
  std::set<std::string> files;
  for (const Record& record : records) files.insert(record.library);
  for (const Claim& claim : claims) {
    for (const Claim::Tenant& tenant : claim.tenants) files.insert(tenant.record.library);
  }
  return files;
}

Store::Store(const std::string& state_dir, std::string runtime_dir)
    : records_dir_(state_dir + "/containers"),
      claims_dir_(state_dir + kClaimsFolder),
      runtime_dir_(std::move(runtime_dir)) {
  PrepareFolder(state_dir);
  const std::string lock = state_dir + "/lock";
  lock_ = tenant::Fd(open(lock.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!lock_.valid() || !tenant::SetLock(lock_, 0, tenant::LockMode::kExclusive)) {
    Check(lock_.valid() && tenant::IsLockConflict(errno)
              ? Status::Error("another agent uses %s", state_dir.c_str())
              : Status::SystemError("cannot lock %s", lock.c_str()));
  }
  PrepareFolder(records_dir_);
  PrepareRuntime(runtime_dir_);
  for (const std::string& name : NamesIn(records_dir_)) {
    if (name.ends_with(kEnding)) records_[name] = ReadOne(records_dir_ + "/" + name, DecodeRecord);
  }
  PrepareFolder(claims_dir_);
  for (const std::filesystem::path name : NamesIn(claims_dir_)) {
    if (name.extension() != kEnding) continue;
    claims_[name.stem()] = ReadOne(FileOfClaim(name.stem()), DecodeClaim);
  }
}

bool Store::HasClaims(const std::string& state_dir) {
  std::error_code missing;
  return !std::filesystem::is_empty(state_dir + kClaimsFolder, missing) && !missing;
}

void Store::Add(const Record& record) {
  const std::lock_guard lock(mutex_);
  const std::string name = NameOf(record.uid, record.container);
  const std::string file = records_dir_ + "/" + name;
  try {
    if (std::exchange(records_[name], record) != record) {
      RemoveFolder(FolderOf(record));
      WriteDurably(file, EncodeRecord(record), 0644);
    }
    CrashPoint("record-written");
    ProvideFolder(record);
  } catch (const std::runtime_error&) {
    unlink(file.c_str());
    records_.erase(name);
    throw;
  }
}

bool Store::Resize(const std::string& uid, const std::string& container,
                   const std::vector<placement::Slice>& slices) {
  const std::lock_guard lock(mutex_);
  const std::string name = NameOf(uid, container);
  const auto found = records_.find(name);
  if (found == records_.end() || !found->second) {
    throw std::runtime_error("the node has no record of the container " + container);
  }
  std::optional<Record>& kept = found->second;
  const Record before = kept.value();
  if (!before.devices.empty()) throw std::runtime_error("a MIG instance cannot be resized");
  if (!std::ranges::equal(slices, before.slices, {}, &placement::Slice::uuid,
                          &placement::Slice::uuid)) {
    throw std::runtime_error("a container cannot change its cards");
  }
  Record after = before;
  after.slices = slices;
  bool shrinks = false;
  for (size_t index = 0; index < slices.size(); ++index) {
    const placement::Slice& slice = slices[index];
    if (slice.memory < 1 || slice.memory > placement::kMaxAmount || slice.cores < 0 ||
        slice.cores > 100) {
      throw std::runtime_error("a container needs some memory, and at most 100 percent of compute");
    }
    shrinks |= slice.memory < before.slices[index].memory;
  }
  const auto keep = [&](const Record& record) {
    WriteDurably(records_dir_ + "/" + name, EncodeRecord(record), 0644);
    kept = record;
  };
  if (!before.enforced()) {
    keep(after);
    return true;
  }

  ProvideFolder(before);
  LiveGrant grant(FolderOf(before));
  if (!grant.TryToControl()) return false;
  try {
    // The record keeps the old amounts until the memory is known to be free, and has the new ones
    // before the tenant can use them.
    if (shrinks) grant.LowerMemory(GrantOf(after));
    CrashPoint("grant-lowered");
    keep(after);
    CrashPoint("record-resized");
    grant.SetAmounts(GrantOf(after));
  } catch (const std::runtime_error&) {
    if (kept != before) keep(before);
    grant.SetAmounts(GrantOf(before));
    throw;
  }
  return true;
}

Store::Contents Store::Read() {
  const std::lock_guard lock(mutex_);
  Contents contents;
  for (const auto& [name, record] : records_) {
    if (record) contents.records.push_back(*record);
    contents.complete &= record.has_value();
  }
  for (const auto& [uid, claim] : claims_) {
    if (claim) {
      contents.claims.push_back(*claim);
    } else {
      contents.unreadable_claims.insert(uid);
      contents.complete = false;
    }
  }
  return contents;
}

void Store::Restore() {
  const std::lock_guard lock(mutex_);
  tenant::RemoveStaleTenants(Path(runtime_dir_));
  RemoveEmptyMounts(runtime_dir_);
  for (const auto& [name, record] : records_) {
    if (record) RestoreOne(records_dir_ + "/" + name, *record);
  }
  for (const auto& [uid, claim] : claims_) {
    if (!claim) continue;
    for (const Claim::Tenant& tenant : claim->tenants) RestoreOne(FileOfClaim(uid), tenant.record);
  }
}

std::set<std::string> Store::Pods() {
  const std::lock_guard lock(mutex_);
  std::set<std::string> uids;
  for (const auto& [name, record] : records_) uids.insert(UidIn(name));
  ForEachPodFolder(runtime_dir_, [&](const Folder&, const std::string& uid) { uids.insert(uid); });
  return uids;
}

void Store::RemovePod(const std::string& uid) {
  const std::lock_guard lock(mutex_);
  bool gone = true;
  ForEachPodFolder(runtime_dir_, [&](const Folder& folder, const std::string& owner) {
    if (owner == uid) gone &= folder.RemoveForPod();
  });
  std::erase_if(records_, [&](const auto& entry) {
    const auto& [name, record] = entry;
    if (!gone || UidIn(name) != uid) return false;
    gone = (!record || FolderOf(*record).RemoveForPod()) &&
           (unlink((records_dir_ + "/" + name).c_str()) == 0 || errno == ENOENT);
    reported_.erase(records_dir_ + "/" + name);
    return gone;
  });
}

void Store::PutClaim(const Claim& claim) {
  const std::lock_guard lock(mutex_);
  const auto kept = claims_.find(claim.uid);
  const bool changed = kept == claims_.end() || kept->second != claim;
  if (changed) WriteDurably(FileOfClaim(claim.uid), EncodeClaim(claim), 0644);
  claims_[claim.uid] = claim;
  for (const auto& [requests, record] : claim.tenants) {
    if (ProvideFolder(record) || !record.enforced() || !changed) continue;
    Check(tenant::ReplaceFile(FolderOf(record).pod_tag(), TagOf(record).view(), 0644));
  }
}

bool Store::RemoveClaim(const std::string& uid) {
  const std::lock_guard lock(mutex_);
  const auto kept = claims_.find(uid);
  const bool readable = kept != claims_.end() && kept->second;
  const Path runtime(readable ? kept->second->tenants.front().record.runtime_dir : runtime_dir_);
  const std::string prefix = TenantPrefixOf(uid);
  bool gone = true;
  tenant::ForEachTenant(runtime, [&](std::string_view name) {
    if (name.starts_with(prefix)) gone &= Folder(runtime, name).RemoveForPod();
  });
  if (!gone) return false;
  const std::string file = FileOfClaim(uid);
  if (unlink(file.c_str()) != 0 && errno != ENOENT) {
    Check(Status::SystemError("cannot remove %s", file.c_str()));
  }
  claims_.erase(uid);
  reported_.erase(file);
  return true;
}

template <typename Decoded>
std::optional<Decoded> Store::ReadOne(const std::string& file,
                                      Decoded (*decode)(std::string_view)) {
  try {
    return decode(ReadWhole(file));
  } catch (const std::runtime_error& error) {
    Report(file, error.what());
    return std::nullopt;
  }
}

void Store::RestoreOne(const std::string& file, const Record& record) {
  try {
    if (!ProvideFolder(record)) return;
    Log("restored the grant of " + record.name_space + "/" + record.pod + "/" + record.container);
  } catch (const std::runtime_error& error) {
    Report(file, error.what());
  }
}

void Store::Report(const std::string& file, const std::string& problem) {
  if (reported_.insert(file).second) Log("cannot use " + file + ": " + problem);
}

std::string Store::FileOfClaim(const std::string& uid) const {
  return claims_dir_ + "/" + uid + kEnding;
}

}  // namespace aliquot::agent::store
