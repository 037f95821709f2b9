// The runtime directory, in which tenants find each other, and a tenant's folder in it:
//
//   NAME/lock                    share-locked by every member; a tenant without members is stale
//   NAME/grant                   the grant without its paths, for all to read
//   NAME/pod                     only for a pod's container, which is a member until the agent says
//   NAME/board/                  the records of its processes
//   NAME/private/SECRET/grant    the grant that the library obeys
//   NAME/private/SECRET/ledger
//   NAME/private/SECRET/...      the files of `aliquot set`, `pause` and `resume`
//
// Only the owner can list private/. Members get the whole path through ALIQUOT_GRANT, so they can
// write the ledger whichever user they become, and strangers cannot. A tenant made from HAMi's
// variables has no private/.
#pragma once

#include "core/grant.h"
#include "tenant/liveness.h"

namespace aliquot::tenant {

// Names the private grant of the innermost tenant.
inline constexpr const char* kGrantVariable = "ALIQUOT_GRANT";

// Where a container finds its grant, whatever its environment.
inline constexpr const char* kFixedGrantPath = "/etc/aliquot/grant";

// The most entries of the runtime directory that a reader looks at.
inline constexpr size_t kMaxTenants = 8192;

// ALIQUOT_RUNTIME_DIR or the default, as an absolute path.
Path RuntimeDirectory();

// Creates the directory, sticky and open to all users, if it is missing.
Status PrepareRuntimeDirectory(const Path& runtime);

// `path` as seen from the working directory now, in a form that stays right after chdir.
Path Absolute(std::string_view path);

// Reads a grant file. If `paths` is given, those in the file come back absolute.
Status ReadGrant(const Path& file, Grant& grant, GrantPaths* paths);

class Folder {
 public:
  Folder() = default;
  Folder(const Path& runtime, std::string_view name) : path_(Join(runtime, name)) {}

  const Path& path() const { return path_; }
  Path public_grant() const { return Join(path_, "grant"); }
  Path board() const { return Join(path_, "board"); }
  Path pod_tag() const { return Join(path_, "pod"); }

  // Makes the whole folder appear at once, with the caller as its first member. Without `paths` it
  // has no private/. An empty GrantPaths::ledger is filled in. Fails with error_number() EEXIST if
  // the name is taken, even by a stale tenant.
  Status Create(const Grant& grant, const GrantPaths* paths, Mapping& membership) const;

  // The same for a pod's container, which stays a member with no process running. Its private grant
  // is in home_of_pod(), which only its mounts lead to.
  Status CreateForPod(const Grant& grant, const GrantPaths& paths, std::string_view tag) const;
  Path home_of_pod() const { return Join(path_, "private/container"); }

  // Whether the folder has a pod's tag, from root or from this user.
  bool BelongsToPod() const;

  // Removes a pod's folder, or whatever is in its place, unless a process is in it. True if gone.
  bool RemoveForPod() const;

  // Keeps the tenant alive for as long as `membership` and the process live. Fails with
  // error_number() ENOENT if the tenant is gone or going.
  Status Enter(Mapping& membership) const;

  bool HasMembers() const;

  // Removes the folder if it has no members and we may. True if it is gone.
  bool RemoveIfStale() const;

  // Only the owner and root can find it.
  Status FindPrivateGrant(Path& file) const;

  // Rewrites both copies of the grant, and has the running processes obey it. Callers that might
  // race with each other need a lock of their own around reading, changing and this.
  Status ChangeGrant(const Grant& grant) const;

 private:
  // Gives a hidden folder the tenant's name if it was `filled`, and else removes it.
  Status Publish(const Path& draft, Status filled) const;
  bool RemoveIfNoProcesses() const;

  Path path_;
};

// Calls visit(name) for each entry that could be a tenant, stale or not.
template <typename Visit>
void ForEachTenant(const Path& runtime, Visit visit) {
  size_t entries = 0;
  ForEachEntry(runtime, [&](std::string_view name) {
    if (IsValidTenantName(name)) visit(name);
    return ++entries < kMaxTenants;
  });
}

// Removes the stale folders that this user may remove, and what a crash left half made.
void RemoveStaleTenants(const Path& runtime);

}  // namespace aliquot::tenant
