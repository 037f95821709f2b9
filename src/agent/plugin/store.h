// What the node keeps for each container: a record on disk, and a tenant's folder in the runtime
// directory. The kubelet asks about a container only once, and the runtime directory is lost at a
// reboot, so the folder is always made from the record.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "agent/plugin/record.h"
#include "tenant/files.h"

namespace aliquot::agent::plugin {

// Where a container sees the runtime directory. Not in /dev/shm, which programs like to empty.
inline constexpr const char* kRuntimeInside = "/run/aliquot/tenants";

// Thread-safe. Members throw std::runtime_error.
class Store {
 public:
  struct Contents {
    std::vector<Record> records;
    bool complete = true;  // No record was damaged or of another version.

    std::set<std::string> Libraries() const;
  };

  // Fails while another agent has `state_dir`. A record that cannot be read is logged.
  Store(const std::string& state_dir, std::string runtime_dir);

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

  // The UIDs of the pods that have anything here, readable or not.
  std::set<std::string> Pods();

  // What a process still uses stays.
  void RemovePod(const std::string& uid);

 private:
  std::optional<Record> ReadOne(const std::string& name);
  void Report(const std::string& name, const std::string& problem);

  const std::string records_dir_;
  const std::string runtime_dir_;
  tenant::Fd lock_;

  std::mutex mutex_;
  std::map<std::string, std::optional<Record>> records_;  // By file. Empty if it is unreadable.
  std::set<std::string> reported_;
};

}  // namespace aliquot::agent::plugin
