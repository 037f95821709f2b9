// Keeps a handler up to date with a collection.
#pragma once

#include "kube/api/client.h"

namespace aliquot::kube::api {

struct ObjectId {
  std::string in_namespace;
  std::string name;
  std::string uid;
};

// Called one at a time, on the watcher's thread. An exception is logged, and affects only the
// object at hand. Any may be empty.
struct WatchHandler {
  // The object is new or has changed.
  std::function<void(const ObjectId&, const Value& object)> changed = {};

  // It was deleted or left the selector, even while the watch was broken. If another has taken its
  // name, this comes before that one's `changed`.
  std::function<void(const ObjectId&)> removed = {};

  // A whole list has been handed over: the first, or one after a gap or for a barrier.
  std::function<void()> listed = {};
};

struct WatchOptions {
  Selector selector = {};
  int page_size = 500;

  // The server is asked to end each watch within this time, so a connection that stays silent for
  // a quarter longer is dead, even if a proxy keeps it open.
  std::chrono::seconds renewal{60};

  Log log = {};
};

// Lists, then watches, and recovers from every failure by itself. It keeps each object's name, UID
// and version, and no more. Thread-safe.
class Watcher {
 public:
  // Starts at once, so declare it after whatever the handler uses. `client` must outlive it.
  Watcher(Client& client, Path collection, WatchHandler handler, WatchOptions options = {});

  // Waits for a running handler, but not for the server.
  ~Watcher();

  // The first list has been handed over. It stays true.
  bool synced() const;

  // Why the handler may be out of date now. Empty while it is synced and the watch is open.
  std::string problem() const;
  bool healthy() const { return problem().empty(); }

  // Returns true once the handler has seen all that the API server had stored when this was
  // called, and false at the timeout or a stop. It lists the collection again, once for all who
  // wait, and hands over only what differs: a quiet watch cannot tell how far it has come. Not to
  // be called from the handler.
  bool Barrier(Duration timeout, const std::stop_token& stop = {});

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace aliquot::kube::api
