// Which tenant a process belongs to if it keeps no record, as one that never loaded the library.
//
// It belongs to the tenant whose private folder it has mounted, or has named in ALIQUOT_GRANT. No
// stranger can do either, so nobody can have their process counted as another tenant's.
#pragma once

#include "census/census.h"

namespace aliquot::census {

class Affiliation {
 public:
  // `census` must outlive it.
  Affiliation(const Path& runtime, const Census& census);

  // The outermost tenant, or null. It can wait for as long as the process is stuck in the kernel.
  const SeenTenant* Of(pid_t pid) const;

 private:
  // The tenant, if `path` is NAME/private/SECRET or lies in it.
  const SeenTenant* WithHome(std::string_view path) const;

  const SeenTenant* ByMounts(pid_t pid) const;
  const SeenTenant* ByVariable(pid_t pid) const;

  Path runtime_;
  const Census& census_;

  // The runtime directory as mountinfo names it in every mount namespace.
  std::string device_;
  std::string root_;  // Ends in a slash.
};

// Whether the library has taken the process in hand, whatever has become of its record since.
bool HasJoinedLedger(pid_t pid);

}  // namespace aliquot::census
