// What the node keeps for each container and each DRA claim: a record on disk, and tenants' folders
// in the runtime directory. The kubelet asks about a container only once, and the runtime directory
// is lost at a reboot, so a folder is always made from its record.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "agent/store/claim.h"
#include "tenant/files.h"

namespace aliquot::agent::store {

// Where a container sees the runtime directory. Not in /dev/shm, which programs like to empty.
inline constexpr const char* kRuntimeInside = "/run/aliquot/tenants";

// Thread-safe. Members throw std::runtime_error.
class Store {
 public:
  struct Contents {
    std::vector<Record> records;  // The device plugin's.
    std::vector<Claim> claims;
    std::set<std::string> unreadable_claims;  // Their UIDs.
    bool complete = true;                     // No file was damaged or of another version.

    bool has_claims() const { return !claims.empty() || !unreadable_claims.empty(); }
    std::set<std::string> Libraries() const;
  };

  // Fails while another agent has `state_dir`. A record that cannot be read is logged.
  Store(const std::string& state_dir, std::string runtime_dir);

  // Whether an earlier agent has left claims there.
  static bool HasClaims(const std::string& state_dir);

  // Leaves nothing if it fails. A container that is there already keeps its files.
  void Add(const Record& record);

  // Gives a container these amounts of its cards, in its record and its live grant. Whether
  // the cards have the room is the caller's concern. Repeating the call finishes one that a crash
  // cut short. It never waits: false means that a pause or a parking has the tenant now, and that
  // nothing was changed. It throws, and changes nothing, if the container has no record, has MIG
  // instances, or holds more memory than it is to have.
  [[nodiscard]] bool Resize(const std::string& uid, const std::string& container,
                            const std::vector<placement::Slice>& slices);

  Contents Read();

  // Makes the folders that are missing. One that cannot be made is logged, once.
  void Restore();

  // The UIDs of the pods that have anything of the device plugin's here, readable or not.
  std::set<std::string> Pods();

  // What a process still uses stays.
  void RemovePod(const std::string& uid);

  // Adds a claim, or has its tenants name other pods. For any other change, remove it first.
  void PutClaim(const Claim& claim);

  // False if a process still uses it. It then stays.
  [[nodiscard]] bool RemoveClaim(const std::string& uid);

 private:
  template <typename Decoded>
  std::optional<Decoded> ReadOne(const std::string& file, Decoded (*decode)(std::string_view));
  void RestoreOne(const std::string& file, const Record& record);
  void Report(const std::string& file, const std::string& problem);
  std::string FileOfClaim(const std::string& uid) const;

  const std::string records_dir_;
  const std::string claims_dir_;
  const std::string runtime_dir_;
  tenant::Fd lock_;

  std::mutex mutex_;
  std::map<std::string, std::optional<Record>> records_;  // By file. Empty if it is unreadable.
  std::map<std::string, std::optional<Claim>> claims_;    // By UID. Likewise.
  std::set<std::string> reported_;
};

}  // namespace aliquot::agent::store
