#include "tenant/draft.h"

#include <cerrno>

#include "core/crash_point.h"
#include "tenant/liveness.h"

namespace aliquot::tenant {
namespace {

constexpr std::string_view kDraftMark = ".aliquot-draft-";

// Past every byte that is locked in a committed file, which may still carry this lock.
constexpr off_t kWriterByte = off_t{1} << 30U;

// A folder of the user's choice can be of any size.
constexpr size_t kMostEntriesSwept = 16384;

// An attempt fails only if a sweep comes between two system calls.
constexpr int kAttempts = 16;

// O_TMPFILE (Linux 3.11), which glibc 2.17's headers lack.
constexpr int kWithoutName = 020000000 | O_DIRECTORY;

bool WriteAll(const Fd& file, std::string_view contents) {
  while (!contents.empty()) {
    const ssize_t written = write(file.get(), contents.data(), contents.size());
    if (written < 0 && errno != EINTR) return false;
    contents.remove_prefix(static_cast<size_t>(std::max<ssize_t>(written, 0)));
  }
  return true;
}

bool KeepOwner(const Fd& file, const Path& replaced) {
  struct stat old {};
  if (lstat(replaced.c_str(), &old) != 0 || old.st_uid == geteuid()) return true;
  return fchown(file.get(), old.st_uid, old.st_gid) == 0;
}

// A file without a name goes with its writer, so there is nothing to sweep. Naming it takes /proc.
bool CreateWithoutDraft(const Path& path, mode_t mode) {
  if (path.truncated()) return false;
  const Fd file(open(Parent(path).c_str(), kWithoutName | O_RDWR | O_CLOEXEC, 0600));
  if (!file.valid() || fchmod(file.get(), mode) != 0) return false;
  const auto handle = Text<40>::Format("/proc/thread-self/fd/%d", file.get());
  return linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0 ||
         errno == EEXIST;
}

}  // namespace

Draft::~Draft() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

Status Draft::Write(std::string_view contents) {
  RemoveAbandonedDrafts(Parent(file_));
  return WriteWithoutSweep(contents);
}

Status Draft::WriteWithoutSweep(std::string_view contents) {
  return Create() && WriteAll(descriptor_, contents) ? Status() : Failure();
}

Status Draft::Commit(mode_t mode) {
  // A file system without modes refuses this, and then has no use for it.
  fchmod(descriptor_.get(), mode);
  if (!KeepOwner(descriptor_, file_) || rename(draft_.c_str(), file_.c_str()) != 0)
    return Failure();
  draft_ = {};
  return {};
}

Status Draft::CommitDurably(mode_t mode) {
  fchmod(descriptor_.get(), mode);
  if (fsync(descriptor_.get()) != 0) return Failure();
  CrashPoint("file-drafted");
  const Fd entries(open(Parent(file_).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!entries.valid()) return Failure();
  ALIQUOT_RETURN_IF_ERROR(Commit(mode));
  return fsync(entries.get()) == 0 ? Status() : Failure();
}

Status Draft::CommitIfAbsent(mode_t mode) {
  fchmod(descriptor_.get(), mode);
  return link(draft_.c_str(), file_.c_str()) == 0 || errno == EEXIST ? Status() : Failure();
}

// A sweep that takes the draft before it is locked either has the lock or has removed it. Where
// files cannot be locked, no sweep removes any.
bool Draft::Create() {
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const Path path = Join(Parent(file_), kDraftMark).Append(RandomName().view());
    descriptor_ = CreateFile(path, 0600);
    if (!descriptor_.valid()) return false;
    const bool locked = SetLock(descriptor_, kWriterByte, LockMode::kExclusive);
    if (locked ? IsStillAt(path, descriptor_) : !IsLockConflict(errno)) {
      draft_ = path;
      return true;
    }
  }
  errno = EBUSY;
  return false;
}

Status Draft::Failure() const { return Status::SystemError("cannot write %s", file_.c_str()); }

Status ReplaceFile(const Path& path, std::string_view contents, mode_t mode) {
  Draft draft(path);
  ALIQUOT_RETURN_IF_ERROR(draft.Write(contents));
  return draft.Commit(mode);
}

Status CreateEmptyIfAbsent(const Path& path, mode_t mode) {
  if (CreateWithoutDraft(path, mode)) return {};
  Draft draft(path);
  ALIQUOT_RETURN_IF_ERROR(draft.Write(""));
  return draft.CommitIfAbsent(mode);
}

bool IsDraftName(std::string_view name) { return name.starts_with(kDraftMark); }

void RemoveIfAbandoned(const Path& draft) {
  const Fd file = OpenRegular(draft, O_RDONLY);
  if (file.valid() && SetLock(file, kWriterByte, LockMode::kShared)) unlink(draft.c_str());
}

void RemoveAbandonedDrafts(const Path& folder) {
  size_t entries = 0;
  ForEachEntry(folder, [&](std::string_view name) {
    if (IsDraftName(name)) RemoveIfAbandoned(Join(folder, name));
    return ++entries < kMostEntriesSwept;
  });
}

}  // namespace aliquot::tenant
