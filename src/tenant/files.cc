#include "tenant/files.h"

#include <cerrno>

namespace aliquot::tenant {
namespace {

// Deeper than anything that we create. It bounds the work that a planted tree can cause.
constexpr int kMaxTreeDepth = 8;

// File times move in ticks of up to 10 ms, so a second change that soon can leave them as they are.
constexpr Nanos kFileTimeTick = 20 * kMillisecond;

void RemoveAt(int parent, const char* name, int depth) {
  if (unlinkat(parent, name, 0) == 0 || depth == 0) return;
  Fd folder(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (DIR* entries = folder.valid() ? fdopendir(folder.get()) : nullptr) {
    const int fd = folder.Release();
    while (const dirent* entry = readdir(entries)) {
      const std::string_view child = entry->d_name;
      if (child != "." && child != "..") RemoveAt(fd, entry->d_name, depth - 1);
    }
    closedir(entries);
  }
  unlinkat(parent, name, AT_REMOVEDIR);
}

}  // namespace

Fd::~Fd() {
  const int error = errno;
  if (valid()) close(fd_);
  errno = error;
}

Path Join(const Path& folder, std::string_view name) {
  return Path(folder).Append("/").Append(name);
}

Path Parent(const Path& path) {
  const size_t slash = path.view().rfind('/');
  if (slash == std::string_view::npos) return Path(".");
  return Path({path.c_str(), std::max<size_t>(slash, 1)});
}

bool IsStillAt(const Path& path, const Fd& file) {
  struct stat opened {};
  struct stat now {};
  return fstat(file.get(), &opened) == 0 && lstat(path.c_str(), &now) == 0 &&
         FileId::Of(now) == FileId::Of(opened);
}

Fd OpenRegular(const Path& path, int flags, struct stat* status) {
  if (path.truncated()) {
    errno = ENAMETOOLONG;
    return {};
  }
  Fd file(open(path.c_str(), flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  struct stat found {};
  if (!file.valid() || fstat(file.get(), &found) != 0) return {};
  if (!S_ISREG(found.st_mode)) {
    errno = S_ISDIR(found.st_mode) ? EISDIR : EINVAL;
    return {};
  }
  if (status != nullptr) *status = found;
  return file;
}

Status ReadFile(const Path& path, std::span<char> buffer, std::string_view& contents) {
  const Fd file = OpenRegular(path, O_RDONLY);
  const ssize_t size = file.valid() ? pread(file.get(), buffer.data(), buffer.size(), 0) : -1;
  if (size < 0 && errno == ELOOP)
    return Status::Error("cannot read %s: it is a symbolic link", path.c_str());
  if (size < 0) return Status::SystemError("cannot read %s", path.c_str());
  if (static_cast<size_t>(size) == buffer.size()) {
    return Status::Error("%s is too large: the limit is %zu bytes", path.c_str(),
                         buffer.size() - 1);
  }
  contents = {buffer.data(), static_cast<size_t>(size)};
  return {};
}

Fd CreateFile(const Path& path, mode_t mode) {
  if (path.truncated()) {
    errno = ENAMETOOLONG;
    return {};
  }
  Fd file(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  // A file system without modes refuses this, and then has no use for it.
  if (file.valid()) fchmod(file.get(), mode);
  return file;
}

Fd CreateOrOpen(const Path& path, mode_t mode, int flags) {
  Fd file = CreateFile(path, mode);
  return file.valid() || errno != EEXIST ? std::move(file) : OpenRegular(path, flags);
}

Status CreateFolder(const Path& path, mode_t mode) {
  if (mkdir(path.c_str(), mode) != 0 || chmod(path.c_str(), mode) != 0) {
    return Status::SystemError("cannot create %s", path.c_str());
  }
  return {};
}

void RemoveTree(const Path& path) { RemoveAt(AT_FDCWD, path.c_str(), kMaxTreeDepth); }

Text<40> RandomName() {
  // Where there is no /dev/urandom the name is still unique, though it could be guessed.
  uint64_t words[2] = {static_cast<uint64_t>(Now(CLOCK_REALTIME)),
                       static_cast<uint64_t>(getpid()) << 47U ^ reinterpret_cast<uint64_t>(&words)};
  const Fd random(open("/dev/urandom", O_RDONLY | O_CLOEXEC));
  [[maybe_unused]] const ssize_t size = read(random.get(), words, sizeof words);
  return Text<40>::Format("%016lx%016lx", words[0], words[1]);
}

bool ChangeWatch::Changed(const Path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) status = {};
  const Nanos changed_at = ToNanos(status.st_ctim);
  if (settled_ && changed_at == changed_at_ && FileId::Of(status) == id_) return false;
  id_ = FileId::Of(status);
  changed_at_ = changed_at;
  const Nanos age = Now(CLOCK_REALTIME) - changed_at;
  settled_ = age > kFileTimeTick || age < -kFileTimeTick;
  return true;
}

}  // namespace aliquot::tenant
