// Whether this process has work on one card, found out without ever disturbing that work.
//
// We query the streams that the program launched to. Querying a context's legacy stream covers its
// per-thread streams too, which no other thread can name. While any capture is open no stream is
// queried, since any might have joined it: launches are followed by an event instead, as is a
// stream that is being destroyed. An event is only ever put behind work of the program's own,
// where it adds no dependency that the work did not have.
//
// Pacer keeps it under its lock.
#pragma once

#include "preload/handle_map.h"
#include "preload/own_event.h"
#include "preload/query_notice.h"

namespace aliquot::preload {

class Card;

// One stream, or all the default streams of one context. Never freed, so a stale pointer to it can
// safely be checked against `key`.
struct Watch {
  std::atomic<uint64_t> key = 0;  // The stream, or the context. 0 once that is gone.
  Card* card = nullptr;
  CUcontext context = nullptr;
  const void* owner = nullptr;  // Of the context: see Holdings::OwnerOf.
  CUstream stream = nullptr;    // The one to query. Null once it is destroyed.
  OwnEvent event;
  bool pending = false;  // It may have work.

  // While this is set, a launch need not report itself. It is cleared before each query.
  std::atomic<bool> reported = false;
  std::atomic<uint32_t> launches = 0;  // Since it was last found idle. Racing threads may lose one.
};

class InFlight {
 public:
  explicit InFlight(QueryNotice& notice) : notice_(notice) {}

  // `stream` is not null. Null if there is no memory.
  Watch* FindOrAdd(Card& card, CUcontext context, const void* owner, CUstream stream);

  // After a launch to `stream`, by the thread that made it.
  void Launched(Watch& watch, CUstream stream);

  // These two are for the sampler alone, and let go of Pacer's lock while they query a stream. The
  // driver blocks that query for as long as a launch waits for room in the stream's queue, and the
  // program's other threads must go on meanwhile.
  Watch* FindBusy(Mutex& pacer_lock);
  bool IsBusy(const Watch& watch, Mutex& pacer_lock);

  // Returns when the query that is under way, if any, has. Call it without Pacer's lock. One that
  // takes a second is stuck behind a full queue, which may be waiting for the caller.
  void AwaitQuery() {
    if (query_mutex_.try_lock_for(kSecond)) query_mutex_.unlock();
  }

  // Has every launch report itself, as it must once a capture has begun.
  void RequireReports();

  // True if the caller must also AwaitQuery.
  bool BeforeDestroy(CUstream stream);

  // Between these no driver call is begun, because a context may be going away. `gone` is that
  // context or its owner if it did, else null.
  void Suspend() { ++suspensions_; }
  void Resume(const void* gone);
  bool suspended() const { return suspensions_ > 0; }

  // Whether it has had just one launch fewer than the stream with the most.
  bool IsOneBehind(const Watch& watch) const;

  bool any_pending() const { return !pending_.empty(); }

 private:
  void Recycle(Watch& watch);

  QueryNotice& notice_;
  HandleMap<Watch*> by_key_;
  Bag<Watch*> pending_;
  Bag<Watch*> unused_;
  Watch* last_launched_ = nullptr;
  int suspensions_ = 0;
  Mutex query_mutex_;
  const Watch* queried_ = nullptr;
};

}  // namespace aliquot::preload
