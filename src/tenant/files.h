// Reading and writing in folders that strangers can write to as well.
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <span>
#include <utility>

#include "core/clock.h"
#include "core/status.h"

namespace aliquot::tenant {

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.Release()) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();  // Leaves errno alone.

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }
  int Release() { return std::exchange(fd_, -1); }

 private:
  int fd_ = -1;
};

struct FileId {
  uint64_t device = 0;
  uint64_t inode = 0;

  static FileId Of(const struct stat& status) { return {status.st_dev, status.st_ino}; }
  bool operator==(const FileId&) const = default;
};

Path Join(const Path& folder, std::string_view name);
Path Parent(const Path& path);

// Whether `path` still names the file that was opened: a lock on a removed file guards nothing.
bool IsStillAt(const Path& path, const Fd& file);

// Opens a regular file. Never follows a final symlink and never blocks, as a FIFO would make it.
// Invalid, with errno set, for anything else.
Fd OpenRegular(const Path& path, int flags, struct stat* status = nullptr);

// Reads a whole regular file, which must be smaller than `buffer`.
Status ReadFile(const Path& path, std::span<char> buffer, std::string_view& contents);

// Creates a file with exactly this mode, whatever the umask. Invalid if the path exists.
Fd CreateFile(const Path& path, mode_t mode);

// CreateFile, or OpenRegular with `flags` if the path exists.
Fd CreateOrOpen(const Path& path, mode_t mode, int flags = O_RDWR);

// Creates a folder with exactly this mode, whatever the umask.
Status CreateFolder(const Path& path, mode_t mode);

// Removes what it may of a folder and its contents, without following symlinks.
void RemoveTree(const Path& path);

// 32 hex digits that nobody can guess.
Text<40> RandomName();

// Calls visit(name, type) for each entry but "." and "..", until it returns false. `type` is one of
// DT_REG, DT_DIR and so on, or DT_UNKNOWN where the file system does not say.
template <typename Visit>
void ForEachEntryWithType(const Path& folder, Visit visit) {
  DIR* entries = opendir(folder.c_str());
  if (entries == nullptr) return;
  while (const dirent* entry = readdir(entries)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != ".." && !visit(name, entry->d_type)) break;
  }
  closedir(entries);
}

// The same with visit(name).
template <typename Visit>
void ForEachEntry(const Path& folder, Visit visit) {
  ForEachEntryWithType(folder, [&](std::string_view name, unsigned char) { return visit(name); });
}

// Tells, for the price of one stat, whether a file or a folder's list of entries may have changed.
class ChangeWatch {
 public:
  // True on the first call.
  bool Changed(const Path& path);

 private:
  FileId id_;
  Nanos changed_at_ = -1;
  bool settled_ = false;
};

}  // namespace aliquot::tenant
