// One look at the public files of the runtime directory. Any user can take it, and nothing that a
// tenant does to its files can make it fail or wait.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "census/procfs.h"
#include "parking/standing.h"
#include "tenant/board.h"
#include "tenant/pod_tag.h"

namespace aliquot::census {

// The record of a live process.
struct SeenRecord {
  MappedFile file;
  uid_t writer = 0;
  tenant::Record record;
};

// Tells the next census which of a pod's files it need not read again.
struct Watches {
  tenant::ChangeWatch grant;
  tenant::ChangeWatch tag;
  tenant::ChangeWatch board;
  std::vector<std::string> live_files;  // On the board.
};

struct SeenTenant {
  std::string name;
  uid_t owner = 0;
  Grant grant;

  // Grant::within, but with the name that a tenant of HAMi's variables has, once that is known.
  std::string within;

  std::string damage;  // Why the grant cannot be read. It is then empty.

  std::optional<tenant::PodTag> pod;  // Empty if it is no pod's container,
  bool unreadable_pod = false;        // or if its tag does not say whose.

  // Its own processes and those of the tenants nested in it.
  std::vector<SeenRecord> records;

  // Files on its own board that a live process holds, but that are not records.
  size_t unreadable_records = 0;

  std::optional<parking::Standing> standing;  // If it is swappable, and has a warden.

  Watches watches;

  // What people call it: NAMESPACE/POD/CONTAINER, or else its name.
  std::string Label() const;
};

struct Census {
  Nanos taken_at = 0;
  std::map<std::string, SeenTenant, std::less<>> tenants;  // Those that have members.

  const SeenTenant* Find(std::string_view name) const;

  // The tenant, the one that it is nested in, and so on outwards.
  std::vector<const SeenTenant*> Chain(const SeenTenant& inner) const;
};

// A symlink would let one tenant pass another's files off as its own.
bool IsRealFolder(const Path& path, struct stat& status);

// With an `earlier` one of the same directory, it finds the same in half the system calls.
Census TakeCensus(const Path& runtime, const Census& earlier = {});

// At least the tenant, and those that it is nested in or that its processes are nested in.
Census TakeCensusAround(const Path& runtime, std::string_view name);

}  // namespace aliquot::census
