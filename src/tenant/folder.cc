#include "tenant/folder.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstdlib>

#include "core/crash_point.h"
#include "tenant/draft.h"
#include "tenant/ledger.h"

namespace aliquot::tenant {
namespace {

// A folder has such a name, which no tenant can have, while it is being made or removed.
constexpr std::string_view kHiddenPrefix = ".folder-";
constexpr Nanos kAbandonedAge = 60 * kSecond;

constexpr mode_t kGrantMode = 0644;

Path HiddenSibling(const Path& folder) {
  return Join(Parent(folder), kHiddenPrefix).Append(RandomName().view());
}

Path LockFile(const Path& folder) { return Join(folder, "lock"); }

Status DraftGrant(Draft& draft, const Grant& grant, const GrantPaths* paths) {
  const GrantText text = FormatGrant(grant, paths);
  Grant read_back;
  GrantPaths paths_read_back;
  if (!ParseGrant(text.view(), read_back, paths != nullptr ? &paths_read_back : nullptr).ok() ||
      FormatGrant(read_back, paths != nullptr ? &paths_read_back : nullptr) != text ||
      (paths != nullptr && paths_read_back != *paths)) {
    return Status::Error(
        "cannot write %s: a name or path in it is too long, or has a line break or \" #\"",
        draft.file().c_str());
  }
  return draft.Write(text.view());
}

Status WriteGrant(const Path& file, const Grant& grant, const GrantPaths* paths) {
  Draft draft(file);
  ALIQUOT_RETURN_IF_ERROR(DraftGrant(draft, grant, paths));
  return draft.Commit(kGrantMode);
}

Status ReadGrantAsWritten(const Path& file, Grant& grant, GrantPaths* paths) {
  char buffer[sizeof(GrantText)];
  std::string_view text;
  ALIQUOT_RETURN_IF_ERROR(ReadFile(file, buffer, text));
  const Status status = ParseGrant(text, grant, paths);
  return status.ok() ? status : Status::Error("bad grant %s: %s", file.c_str(), status.message());
}

Status CreatePrivatePart(const Path& home, mode_t cover_mode, const Grant& grant,
                         GrantPaths paths) {
  ALIQUOT_RETURN_IF_ERROR(CreateFolder(Parent(home), cover_mode));
  ALIQUOT_RETURN_IF_ERROR(CreateFolder(home, 0755));
  if (paths.ledger.empty()) {
    paths.ledger = Path("ledger");
    ALIQUOT_RETURN_IF_ERROR(Ledger::Create(Join(home, "ledger")));
  }
  return WriteGrant(Join(home, "grant"), grant, &paths);
}

Status Fill(const Path& folder, const Grant& grant, const GrantPaths* paths, Mapping& membership) {
  const ForkBarrier barrier;
  const Fd lock = CreateFile(LockFile(folder), 0644);
  if (lock.valid() && SetLock(lock, 0, LockMode::kShared)) membership = Mapping(lock, 1, PROT_READ);
  if (!membership.valid()) return Status::SystemError("cannot lock %s", folder.c_str());
  // Only a tenant that root starts can go on to have processes of other users.
  const bool mixed_users = geteuid() == 0 && paths != nullptr;
  ALIQUOT_RETURN_IF_ERROR(CreateFolder(Join(folder, "board"), mixed_users ? 01777 : 0755));
  ALIQUOT_RETURN_IF_ERROR(WriteGrant(Join(folder, "grant"), grant, nullptr));
  if (paths == nullptr) return {};
  return CreatePrivatePart(Join(Join(folder, "private"), RandomName().view()), 0711, grant, *paths);
}

Status FillForPod(const Folder& folder, const Grant& grant, const GrantPaths& paths,
                  std::string_view tag) {
  ALIQUOT_RETURN_IF_ERROR(ReplaceFile(LockFile(folder.path()), "", 0644));
  ALIQUOT_RETURN_IF_ERROR(ReplaceFile(folder.pod_tag(), tag, 0644));
  ALIQUOT_RETURN_IF_ERROR(CreateFolder(folder.board(), 01777));
  ALIQUOT_RETURN_IF_ERROR(WriteGrant(folder.public_grant(), grant, nullptr));
  return CreatePrivatePart(folder.home_of_pod(), 0700, grant, paths);
}

}  // namespace

Path Absolute(std::string_view path) {
  char current[sizeof(Path)];
  if (path.starts_with('/') || getcwd(current, sizeof current) == nullptr) return Path(path);
  return Join(Path(current), path);
}

Path RuntimeDirectory() {
  const char* chosen = secure_getenv("ALIQUOT_RUNTIME_DIR");
  return Absolute(chosen != nullptr && *chosen != '\0' ? chosen : "/dev/shm/aliquot");
}

Status PrepareRuntimeDirectory(const Path& runtime) {
  const Status status = CreateFolder(runtime, 01777);
  if (!status.ok() && status.error_number() != EEXIST) return status;
  if (faccessat(AT_FDCWD, Join(runtime, ".").c_str(), R_OK | W_OK | X_OK, AT_EACCESS) != 0) {
    return Status::SystemError("cannot use the runtime directory %s", runtime.c_str());
  }
  return {};
}

Status ReadGrant(const Path& file, Grant& grant, GrantPaths* paths) {
  ALIQUOT_RETURN_IF_ERROR(ReadGrantAsWritten(file, grant, paths));
  if (paths == nullptr) return {};
  for (Path* path : {&paths->ledger, &paths->runtime, &paths->outer}) {
    const bool is_word = path == &paths->outer && path->view() == kOuterEnvironment;
    if (path->empty() || is_word || path->view().starts_with('/')) continue;
    *path = Join(Absolute(Parent(file).view()), path->view());
  }
  return {};
}

Status Folder::Create(const Grant& grant, const GrantPaths* paths, Mapping& membership) const {
  const Path draft = HiddenSibling(path_);
  ALIQUOT_RETURN_IF_ERROR(CreateFolder(draft, 0755));
  Mapping first_member;
  ALIQUOT_RETURN_IF_ERROR(Publish(draft, Fill(draft, grant, paths, first_member)));
  membership = std::move(first_member);
  return {};
}

Status Folder::CreateForPod(const Grant& grant, const GrantPaths& paths,
                            std::string_view tag) const {
  Folder draft;
  draft.path_ = HiddenSibling(path_);
  ALIQUOT_RETURN_IF_ERROR(CreateFolder(draft.path_, 0755));
  return Publish(draft.path_, FillForPod(draft, grant, paths, tag));
}

Status Folder::Publish(const Path& draft, Status filled) const {
  CrashPoint("folder-drafted");
  if (filled.ok() && rename(draft.c_str(), path_.c_str()) != 0) {
    if (errno == ENOTEMPTY || errno == EPERM || errno == ENOTDIR) errno = EEXIST;
    filled = Status::SystemError("cannot create %s", path_.c_str());
  }
  if (!filled.ok()) RemoveTree(draft);
  return filled;
}

bool Folder::BelongsToPod() const {
  const auto is_trusted = [](const Path& path, mode_t type) {
    struct stat status {};
    return lstat(path.c_str(), &status) == 0 && (status.st_mode & S_IFMT) == type &&
           (status.st_uid == 0 || status.st_uid == geteuid());
  };
  return is_trusted(pod_tag(), S_IFREG) && is_trusted(path_, S_IFDIR);
}

bool Folder::RemoveForPod() const {
  if (BelongsToPod() && access(LockFile(path_).c_str(), F_OK) == 0) return RemoveIfNoProcesses();
  const Path hidden = HiddenSibling(path_);
  // On a read-only file system, rename fails before it looks for the folder.
  if (rename(path_.c_str(), hidden.c_str()) != 0)
    return access(path_.c_str(), F_OK) != 0 && errno == ENOENT;
  RemoveTree(hidden);
  return true;
}

Status Folder::Enter(Mapping& membership) const {
  const ForkBarrier barrier;
  const Fd lock = OpenRegular(LockFile(path_), O_RDONLY);
  if (lock.valid()) {
    const bool locked = SetLock(lock, 0, LockMode::kShared);
    if (locked ? !IsStillAt(LockFile(path_), lock) : IsLockConflict(errno)) {
      errno = ENOENT;
    } else if (locked) {
      membership = Mapping(lock, 1, PROT_READ);
      if (membership.valid()) return {};
    }
  }
  return Status::SystemError("cannot enter the tenant %s", path_.c_str());
}

bool Folder::HasMembers() const {
  if (BelongsToPod()) return true;
  const Fd lock = OpenRegular(LockFile(path_), O_RDONLY);
  return lock.valid() && IsLockBlocked(lock, 0, LockMode::kExclusive);
}

bool Folder::RemoveIfStale() const { return !BelongsToPod() && RemoveIfNoProcesses(); }

bool Folder::RemoveIfNoProcesses() const {
  const ForkBarrier barrier;
  const Fd lock = OpenRegular(LockFile(path_), O_RDWR);
  if (!lock.valid()) return access(path_.c_str(), F_OK) != 0;
  // The runtime directory is the user's choice, and may hold folders that are none of ours.
  if (access(board().c_str(), F_OK) != 0) return false;
  if (!SetLock(lock, 0, LockMode::kExclusive) || !IsStillAt(LockFile(path_), lock)) return false;
  const Path hidden = HiddenSibling(path_);
  if (rename(path_.c_str(), hidden.c_str()) != 0) return false;
  RemoveTree(hidden);
  return true;
}

Status Folder::FindPrivateGrant(Path& file) const {
  const Path cover = Join(path_, "private");
  file = {};
  errno = ENOENT;
  ForEachEntry(cover, [&](std::string_view name) {
    file = Join(Join(cover, name), "grant");
    return false;
  });
  return file.empty() ? Status::SystemError("cannot look into %s", cover.c_str()) : Status();
}

Status Folder::ChangeGrant(const Grant& grant) const {
  Path file;
  Grant old;
  GrantPaths as_written;
  GrantPaths absolute;
  Ledger ledger;
  ALIQUOT_RETURN_IF_ERROR(FindPrivateGrant(file));
  ALIQUOT_RETURN_IF_ERROR(ReadGrantAsWritten(file, old, &as_written));
  ALIQUOT_RETURN_IF_ERROR(ReadGrant(file, old, &absolute));
  ALIQUOT_RETURN_IF_ERROR(ledger.Open(absolute.ledger));
  // Both first, or a full disk could report a failure with the change in force.
  Draft obeyed(file);
  Draft shown(public_grant());
  ALIQUOT_RETURN_IF_ERROR(DraftGrant(obeyed, grant, &as_written));
  ALIQUOT_RETURN_IF_ERROR(DraftGrant(shown, grant, nullptr));
  CrashPoint("grant-drafted");
  ALIQUOT_RETURN_IF_ERROR(obeyed.Commit(kGrantMode));
  ledger.AnnounceGrantChange();
  CrashPoint("grant-obeyed");
  return shown.Commit(kGrantMode);
}

void RemoveStaleTenants(const Path& runtime) {
  size_t entries = 0;
  ForEachEntryWithType(runtime, [&](std::string_view name, unsigned char type) {
    if (IsDraftName(name)) RemoveIfAbandoned(Join(runtime, name));
    if (type != DT_DIR && type != DT_UNKNOWN) return true;
    const Folder folder(runtime, name);
    struct stat status {};
    if (lstat(folder.path().c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return true;
    if (IsValidTenantName(name)) {
      folder.RemoveIfStale();
    } else if (name.starts_with(kHiddenPrefix) &&
               Now(CLOCK_REALTIME) - ToNanos(status.st_ctim) > kAbandonedAge) {
      RemoveTree(folder.path());
    }
    return ++entries < kMaxTenants;
  });
}

}  // namespace aliquot::tenant
