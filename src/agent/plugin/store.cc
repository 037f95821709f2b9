#include "agent/plugin/store.h"

#include <filesystem>

#include "agent/log.h"
#include "agent/plugin/files.h"
#include "agent/plugin/live_grant.h"
#include "core/crash_point.h"
#include "tenant/pod_tag.h"

namespace aliquot::agent::plugin {
namespace {

using tenant::Folder;
using tenant::PodTag;

constexpr const char* kEnding = ".json";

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

// True if it had to be made.
bool ProvideFolder(const Record& record) {
  const Folder folder = FolderOf(record);
  if (!record.enforced() || folder.BelongsToPod()) return false;
  PrepareRuntime(record.runtime_dir);
  RemoveFolder(folder);
  GrantPaths paths;
  paths.runtime = Path(kRuntimeInside);
  paths.use_broker = record.broker;
  const PodTag tag = {PodTag::Name(record.name_space), PodTag::Name(record.pod),
                      PodTag::Name(record.uid), PodTag::Name(record.container), record.init};
  Check(folder.CreateForPod(GrantOf(record), paths, FormatPodTag(tag).view()));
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
    const Folder folder(Path(runtime), name);
    PodTag tag;
    if (ReadPodTag(folder, tag).ok()) visit(folder, std::string(tag.uid.view()));
  });
}

}  // namespace

std::set<std::string> Store::Contents::Libraries() const {
  std::set<std::string> files;
  for (const Record& record : records) files.insert(record.library);
  return files;
}

Store::Store(const std::string& state_dir, std::string runtime_dir)
    : records_dir_(state_dir + "/containers"), runtime_dir_(std::move(runtime_dir)) {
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
    if (name.ends_with(kEnding)) records_[name] = ReadOne(name);
  }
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
  return contents;
}

void Store::Restore() {
  const std::lock_guard lock(mutex_);
  tenant::RemoveStaleTenants(Path(runtime_dir_));
  RemoveEmptyMounts(runtime_dir_);
  for (const auto& [name, record] : records_) {
    try {
      if (record && ProvideFolder(*record)) {
        Log("restored the grant of " + record->name_space + "/" + record->pod + "/" +
            record->container);
      }
    } catch (const std::runtime_error& error) {
      Report(name, error.what());
    }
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
    reported_.erase(name);
    return gone;
  });
}

std::optional<Record> Store::ReadOne(const std::string& name) {
  try {
    return DecodeRecord(ReadWhole(records_dir_ + "/" + name));
  } catch (const std::runtime_error& error) {
    Report(name, error.what());
    return std::nullopt;
  }
}

void Store::Report(const std::string& name, const std::string& problem) {
  if (reported_.insert(name).second)
    Log("cannot use " + records_dir_ + "/" + name + ": " + problem);
}

}  // namespace aliquot::agent::plugin
