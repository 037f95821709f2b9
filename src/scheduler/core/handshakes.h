// HAMi's handshake with another vendor's device plugin, in an annotation of its node. The scheduler
// writes Requesting_TIME, and the plugin answers with any other text. A request that has gone
// unanswered, on a node that has nothing allocatable, is taken away.
#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace aliquot::scheduler {

inline constexpr std::chrono::seconds kHandshakeInterval{15};  // At least, between two writes.
inline constexpr std::chrono::seconds kHandshakePatience{60};

// Thread-safe, with no I/O and no clock.
class Handshakes {
 public:
  using WallTime = std::chrono::system_clock::time_point;

  struct Seen {
    std::string value;
    bool allocatable = false;
    std::string version;  // The node's.
  };

  struct Write {
    std::string node;
    std::string key;
    std::optional<std::string> value;  // None removes it,
    std::string version;               // unless the node has changed, perhaps by an answer.
  };

  void See(const std::string& node, const std::string& key, Seen seen);
  void Forget(const std::string& node, const std::string& key);

  // One that fails comes round again.
  std::vector<Write> TakeDue(WallTime now);

 private:
  struct Talk {
    Seen seen;
    WallTime written;
  };

  std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, Talk> talks_;
};

}  // namespace aliquot::scheduler
