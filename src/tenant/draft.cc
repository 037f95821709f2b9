#include "tenant/draft.h"

#include <cerrno>

#include "tenant/files.h"

namespace aliquot::tenant {
namespace {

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

}  // namespace

Draft::~Draft() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

Status Draft::Write(std::string_view contents, mode_t mode) {
  const Path path = Path(file_).Append(".").Append(RandomName().view());
  const Fd draft = CreateFile(path, mode);
  if (draft.valid()) draft_ = path;
  if (draft.valid() && WriteAll(draft, contents) && KeepOwner(draft, file_)) return {};
  return Status::SystemError("cannot write %s", file_.c_str());
}

Status Draft::Commit() {
  if (rename(draft_.c_str(), file_.c_str()) != 0) {
    return Status::SystemError("cannot write %s", file_.c_str());
  }
  draft_ = {};
  return {};
}

}  // namespace aliquot::tenant
