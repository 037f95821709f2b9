// Files that appear whole or not at all, and whose writers can be killed at any moment.
#pragma once

#include "tenant/files.h"

namespace aliquot::tenant {

// A file's next contents, written beside it. Putting them in its place takes no more disk space.
//
// A draft is locked while its writer lives, and starting one removes those in the same folder that
// are not. Any number of writers may share a folder, or a file.
class Draft {
 public:
  explicit Draft(const Path& file) : file_(file) {}
  ~Draft();  // Removes one that was not committed.
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  // Call once, first. Until Commit only the writer's user can open the draft, so no stranger can
  // get ahead of a lock that is taken on descriptor().
  Status Write(std::string_view contents);

  // The same without listing the folder, for a caller that does so anyway and sweeps as it goes.
  Status WriteWithoutSweep(std::string_view contents);

  const Fd& descriptor() const { return descriptor_; }
  const Path& path() const { return draft_; }
  const Path& file() const { return file_; }

  // Gives it exactly this mode and the owner of the file that it replaces, and then the name.
  Status Commit(mode_t mode);

  // The same, so that it outlasts a power cut.
  Status CommitDurably(mode_t mode);

  // Leaves a file that exists as it is, which is no failure.
  Status CommitIfAbsent(mode_t mode);

  // For a caller that goes on writing or has a lock on it.
  Fd TakeDescriptor() { return std::move(descriptor_); }

 private:
  bool Create();
  Status Failure() const;

  Path file_;
  Path draft_;
  Fd descriptor_;
};

// Readers see the old contents or the new, never a part. The file keeps its owner.
Status ReplaceFile(const Path& path, std::string_view contents, mode_t mode);

// Makes an empty file that never has another mode than this one, and leaves one that exists as it
// is. Where the file system has files without a name, its cost does not grow with the folder.
Status CreateEmptyIfAbsent(const Path& path, mode_t mode);

bool IsDraftName(std::string_view name);

// Removes a draft if its writer was killed.
void RemoveIfAbandoned(const Path& draft);

// Removes the drafts that killed writers have left in a folder.
void RemoveAbandonedDrafts(const Path& folder);

}  // namespace aliquot::tenant
