// What the scheduler knows, kept a second time for those who look. A scrape therefore never takes
// the lock that filtering needs.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "placement/booking.h"
#include "placement/request.h"

namespace aliquot::report {

struct Node {
  std::string name;
  std::vector<placement::Card> cards;  // As registered, even while the node is not usable.
  std::string problem = {};            // Why it takes no pods. Empty if it does.
  std::string agent_ip = {};           // status.podIP of its agent's pod, or empty.
};

struct BookedPod {
  std::string name;
  std::vector<std::string> container_names;  // In the order of the booking's containers.
  placement::Booking booking;
  bool of_other_vendor = false;  // The quotas here do not count it.
};

struct WaitingPod {
  std::string uid;
  std::string name_space;
  std::string name;
  std::vector<placement::Ask> asks = {};             // Empty if its request cannot be read.
  std::string reason = {};                           // For people, as in its last event.
  std::chrono::system_clock::time_point since = {};  // Mirror sets this.
};

template <typename T>
using Records = std::vector<std::shared_ptr<const T>>;

// Each part is in no particular order.
struct Snapshot {
  Records<Node> nodes;
  Records<BookedPod> pods;
  Records<WaitingPod> waiting;
  Records<placement::Quota> quotas;
};

// Thread-safe. Records never change, so the lock is held only to copy pointers.
class Mirror {
 public:
  void SetNode(Node node);  // One without cards or a problem is removed.
  void RemoveNode(const std::string& name);

  void SetBooked(BookedPod pod);  // It no longer waits.
  void SetWaiting(WaitingPod pod);
  void RemovePod(const std::string& uid);  // Booked or waiting.

  void SetQuota(placement::Quota quota);
  void RemoveQuota(const std::string& name_space, const std::string& name);

  Snapshot Take() const;
  Records<Node> FindNodes(const std::vector<std::string>& names) const;  // Those that are known.

 private:
  template <typename T>
  using Table = std::unordered_map<std::string, std::shared_ptr<const T>>;

  mutable std::mutex mutex_;
  Table<Node> nodes_;
  Table<BookedPod> pods_;
  Table<WaitingPod> waiting_;
  Table<placement::Quota> quotas_;
};

}  // namespace aliquot::report
