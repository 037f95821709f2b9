#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/statvfs.h>

#include "cli/control/checks.h"
#include "cli/control/self.h"
#include "cli/quantities.h"
#include "cli/tenants.h"
#include "core/size.h"
#include "tenant/draft.h"

namespace aliquot::cli::control {
namespace {

using tenant::Fd;
using tenant::LockMode;

// A full ledger and a full board of one tenant.
constexpr uint64_t kComfortableSpace = 20 * kMiB;
constexpr uint64_t kLeastSpace = 64 * kKiB;

constexpr const char* kChooseAnother =
    "point ALIQUOT_RUNTIME_DIR, for all users alike, at a directory on a local tmpfs";

void CheckSharing(const Path& runtime, const struct stat& status, Findings& findings) {
  const mode_t mode = status.st_mode & 07777;
  const std::string chmod = fmt::format("chmod 1777 {}", runtime.view());
  const std::string title = fmt::format("mode {:o}", mode);
  if ((mode & (S_IWGRP | S_IWOTH)) != 0 && (mode & S_ISVTX) == 0) {
    findings.Fail("runtime-mode", title + " lets users remove each other's tenants", chmod);
  } else if ((mode & S_IRWXO) != S_IRWXO) {
    findings.Warn("runtime-mode", title + " keeps other users' tenants out", chmod);
  } else {
    findings.Pass("runtime-mode", title);
  }
  if (status.st_uid == 0) return findings.Pass("runtime-owner", "root");
  findings.Warn("runtime-owner",
                UserName(status.st_uid) + " owns it, and so can remove other users' tenants",
                fmt::format("where several users share cards, run chown root {0}, and have root "
                            "create it at boot (in tmpfiles.d: d {0} 1777 root root)",
                            runtime.view()));
}

bool CheckSpace(const Path& runtime, Findings& findings) {
  struct statvfs space {};
  if (statvfs(runtime.c_str(), &space) != 0 || space.f_blocks == 0) {
    findings.Pass("runtime-space", "its file system reports no limit");
    return true;
  }
  const uint64_t bytes = CappedProduct(space.f_bavail, space.f_frsize);
  const bool out_of_files = space.f_files != 0 && space.f_favail < 16;
  const std::string detail = out_of_files ? "no room for more files" : SizeText(bytes) + " free";
  const char* remedy = "free space on its file system, or enlarge it (docker: --shm-size)";
  if (out_of_files || bytes < kLeastSpace) {
    findings.Fail("runtime-space", detail, remedy);
    return false;
  }
  if (bytes < kComfortableSpace) {
    findings.Warn("runtime-space", detail, remedy);
  } else {
    findings.Pass("runtime-space", detail);
  }
  return true;
}

// The steps of tenant/liveness.h. Returns the one that fails, or null.
const char* TryLiveness(const Path& runtime) {
  tenant::Draft scratch(tenant::Join(runtime, "doctor"));
  const Fd other = scratch.Write("").ok() ? tenant::OpenRegular(scratch.path(), O_RDONLY) : Fd();
  Fd own = scratch.TakeDescriptor();
  if (!own.valid() || !other.valid()) return "no file can be created in it";
  if (!SetLock(own, 0, LockMode::kExclusive)) return "its files cannot be locked";
  tenant::Mapping mapping(own, 1, PROT_READ | PROT_WRITE);
  if (!mapping.valid()) return "its files cannot be mapped";
  own = Fd();
  if (!IsLockBlocked(other, 0, LockMode::kShared)) return "a mapping does not keep its file's lock";
  mapping = {};
  return IsLockBlocked(other, 0, LockMode::kShared) ? "a lock outlives its holder" : nullptr;
}

bool CheckLocks(const Path& runtime, Findings& findings) {
  const char* problem = TryLiveness(runtime);
  if (problem == nullptr) {
    findings.Pass("runtime-locks", "file locks tell who is alive");
  } else {
    findings.Fail("runtime-locks", problem, kChooseAnother);
  }
  return problem == nullptr;
}

}  // namespace

bool CheckRuntimeDirectory(Machine& machine, Findings& findings) {
  const Path& runtime = machine.runtime();
  struct stat status {};
  // A container is given it read-only, and its tenant is already made.
  if (IsInsideTenant(machine) && access(runtime.c_str(), W_OK) != 0) {
    findings.Pass("runtime", "not writable from inside this tenant; check it from the host");
    return true;
  }
  if (const Status usable = tenant::PrepareRuntimeDirectory(runtime);
      !usable.ok() || stat(runtime.c_str(), &status) != 0) {
    findings.Fail(
        "runtime", usable.message(),
        fmt::format("as root, run install -d -m 1777 {}, or {}", runtime.view(), kChooseAnother));
    return false;
  }
  findings.Pass("runtime", runtime.c_str());
  CheckSharing(runtime, status, findings);
  return CheckSpace(runtime, findings) && CheckLocks(runtime, findings);
}

}  // namespace aliquot::cli::control
