#include "tenant/liveness.h"

#include <pthread.h>
#include <sys/mman.h>

#include <cerrno>

namespace aliquot::tenant {
namespace {

// F_OFD_GETLK and F_OFD_SETLK (Linux 3.15), which glibc 2.17's headers lack.
constexpr int kGetDescriptionLock = 36;
constexpr int kSetDescriptionLock = 37;

pthread_mutex_t fork_mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_once_t fork_handlers_once = PTHREAD_ONCE_INIT;

// A recursive mutex knows its owner by thread ID, so a forked child could not unlock it.
[[gnu::tls_model("initial-exec")]] thread_local unsigned barriers_of_thread = 0;

void HoldOffForks() {
  if (barriers_of_thread++ == 0) pthread_mutex_lock(&fork_mutex);
}

void AllowForks() {
  if (--barriers_of_thread == 0) pthread_mutex_unlock(&fork_mutex);
}

void InstallForkHandlers() { pthread_atfork(HoldOffForks, AllowForks, AllowForks); }

struct flock Describe(off_t byte, LockMode mode) {
  struct flock lock {};
  lock.l_type = static_cast<short>(mode);
  lock.l_whence = SEEK_SET;
  lock.l_start = byte;
  lock.l_len = 1;
  return lock;
}

}  // namespace

bool SetLock(const Fd& file, off_t byte, LockMode mode) {
  struct flock lock = Describe(byte, mode);
  return fcntl(file.get(), kSetDescriptionLock, &lock) == 0;
}

bool IsLockBlocked(const Fd& file, off_t byte, LockMode mode) {
  struct flock lock = Describe(byte, mode);
  return fcntl(file.get(), kGetDescriptionLock, &lock) == 0 && lock.l_type != F_UNLCK;
}

bool IsLockConflict(int error_number) { return error_number == EAGAIN || error_number == EACCES; }

ForkBarrier::ForkBarrier() {
  pthread_once(&fork_handlers_once, InstallForkHandlers);
  HoldOffForks();
}

ForkBarrier::~ForkBarrier() { AllowForks(); }

Mapping::Mapping(const Fd& file, size_t size, int protection) {
  void* address = mmap(nullptr, size, protection, MAP_SHARED, file.get(), 0);
  if (address == MAP_FAILED) return;
  madvise(address, size, MADV_DONTFORK);
  bytes_ = static_cast<char*>(address);
  size_ = size;
}

Mapping::~Mapping() {
  if (valid()) munmap(bytes_, size_);
}

bool ReserveSpace(const Fd& file, size_t offset, size_t size) {
  // Not posix_fallocate: where it has to emulate, it overwrites what others are writing.
  int result = 0;
  do {
    result = fallocate(file.get(), 0, static_cast<off_t>(offset), static_cast<off_t>(size));
  } while (result != 0 && errno == EINTR);
  return result == 0 || (errno != ENOSPC && errno != EDQUOT);
}

}  // namespace aliquot::tenant
