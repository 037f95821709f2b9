// Events, as `kubectl describe` shows them.
#pragma once

#include <cstdint>

#include "kube/api/client.h"

namespace aliquot::kube::api {

// Longer messages are cut.
inline constexpr size_t kMaxEventMessage = 1024;

struct Event {
  std::string kind = "Pod";  // Of the object that it is about, which is in the core group.
  std::string in_namespace = {};
  std::string name = {};
  std::string uid = {};
  bool warning = false;
  std::string reason = {};
  std::string message = {};
};

struct EventOptions {
  std::string component;
  std::string host = {};
  size_t capacity = 4096;  // Different events that wait, and as many that are remembered.

  // Repeats of an event are counted, and written no more often than this.
  Duration repeat_interval = std::chrono::seconds(10);

  Log log = {};
};

// Writes events on a thread of its own, one at a time. It needs `create` and `patch` on events.
// Thread-safe.
class EventRecorder {
 public:
  // `client` must outlive it.
  EventRecorder(Client& client, EventOptions options);

  // Drops what has not been written.
  ~EventRecorder();

  // Never waits for the server. A full queue drops the event.
  void Record(Event event);

  // Writes what waits, repeats included, and returns whether that ended in time.
  bool Flush(Duration timeout);

  // Events lost to a full queue or a failed write.
  uint64_t dropped() const;

 private:
  class Writer;
  std::unique_ptr<Writer> writer_;
};

}  // namespace aliquot::kube::api
