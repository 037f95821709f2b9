#include "kube/api/events.h"

#include <condition_variable>
#include <list>
#include <map>
#include <random>
#include <sstream>
#include <thread>
#include <unordered_map>
#include <utility>

#include "kube/api/timestamp.h"

namespace aliquot::kube::api {
namespace {

using namespace std::chrono_literals;
using std::chrono::system_clock;

// An event and its repeats, which are one object in the API server.
struct Series {
  Event event;
  std::string name;
  system_clock::time_point first;
  system_clock::time_point last = {};
  int64_t count = 0;
  bool stored = false;
};

void Cut(std::string& message) {
  if (message.size() <= kMaxEventMessage) return;
  size_t size = kMaxEventMessage - 3;
  while (size > 0 && (static_cast<unsigned char>(message[size]) & 0xC0U) == 0x80U) --size;
  message.replace(size, std::string::npos, "...");
}

std::string KeyOf(const Event& event) {
  return event.kind + '\0' + event.in_namespace + '\0' + event.name + '\0' + event.uid + '\0' +
         event.reason + (event.warning ? '\1' : '\0') + event.message;
}

// The object's name and a random ending, within the 253 characters of a name.
std::string NewName(const Event& event) {
  thread_local std::mt19937_64 random{(uint64_t{std::random_device()()} << 32U) |
                                      std::random_device()()};
  const std::string start = event.name.substr(0, 230);
  std::ostringstream name;
  name << start.substr(0, start.find_last_not_of(".-") + 1) << '.' << std::hex << random();
  return name.str();
}

std::vector<Member> Tally(const Series& series) {
  return {{"count", Value::Number(std::min<int64_t>(series.count, INT32_MAX))},
          {"lastTimestamp", Value::String(FormatTimestamp(series.last))}};
}

Value Encode(const Series& series, const EventOptions& options) {
  const Event& event = series.event;
  const auto text = Value::String;
  std::vector<Member> members = Tally(series);
  members.insert(members.end(),
                 {{"metadata", Value::Map({{"name", text(series.name)}})},
                  {"involvedObject", Value::Map({{"apiVersion", text("v1")},
                                                 {"kind", text(event.kind)},
                                                 {"namespace", text(event.in_namespace)},
                                                 {"name", text(event.name)},
                                                 {"uid", text(event.uid)}})},
                  {"type", text(event.warning ? "Warning" : "Normal")},
                  {"reason", text(event.reason)},
                  {"message", text(event.message)},
                  {"source", Value::Map({{"component", text(options.component)},
                                         {"host", text(options.host)}})},
                  {"reportingComponent", text(options.component)},
                  {"reportingInstance", text(options.host)},
                  {"firstTimestamp", text(FormatTimestamp(series.first))}});
  return Value::Map(std::move(members));
}

}  // namespace

class EventRecorder::Writer {
 public:
  Writer(Client& client, EventOptions options)
      : client_(client),
        options_(std::move(options)),
        thread_([this](const std::stop_token& stop) { Run(stop); }) {}

  void Record(Event event) {
    Cut(event.message);
    std::string key = KeyOf(event);
    const auto now = system_clock::now();
    const std::lock_guard lock(mutex_);
    auto found = entries_.find(key);
    const bool waits = found != entries_.end() && found->second.unwritten > 0;
    if (!waits && due_.size() >= options_.capacity) {
      ++dropped_;
      return;
    }
    if (found == entries_.end()) {
      std::string name = NewName(event);
      found =
          entries_.emplace(std::move(key), Entry{{std::move(event), std::move(name), now}}).first;
    }
    Entry& entry = found->second;
    ++entry.series.count;
    ++entry.unwritten;
    entry.series.last = now;
    if (waits) return;
    if (entry.resting) resting_.erase(*std::exchange(entry.resting, std::nullopt));
    due_.emplace(std::max(entry.next_write, Clock::now()), &found->first);
    ++wakes_;
    changed_.notify_all();
  }

  bool Flush(Duration timeout) {
    std::unique_lock lock(mutex_);
    ++flushing_;
    ++wakes_;
    changed_.notify_all();
    const bool done = changed_.wait_for(lock, timeout, [&] { return due_.empty() && !writing_; });
    --flushing_;
    return done;
  }

  uint64_t dropped() const {
    const std::lock_guard lock(mutex_);
    return dropped_;
  }

 private:
  using Keys = std::list<const std::string*>;

  struct Entry {
    Series series;
    uint64_t unwritten = 0;  // It is in due_ while this is above 0.
    Clock::time_point next_write = {};
    std::optional<Keys::iterator> resting = {};
  };

  void Run(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (!stop.stop_requested()) {
      const Clock::time_point next = due_.empty() ? Clock::now() + 1h : due_.begin()->first;
      if (!due_.empty() && (flushing_ > 0 || next <= Clock::now())) {
        WriteFirst(lock, stop);
      } else {
        changed_.wait_until(lock, stop, next, [this, seen = wakes_] { return wakes_ != seen; });
      }
    }
  }

  void WriteFirst(std::unique_lock<std::mutex>& lock, const std::stop_token& stop) {
    const std::string* key = due_.extract(due_.begin()).mapped();
    Entry& entry = entries_.at(*key);
    const Series series = entry.series;
    const uint64_t events = std::exchange(entry.unwritten, 0);
    entry.next_write = Clock::now() + options_.repeat_interval;
    writing_ = true;
    lock.unlock();
    const bool written = TryToWrite(series, stop);
    lock.lock();
    writing_ = false;
    entry.series.stored |= written;
    if (!written) dropped_ += events;
    if (entry.unwritten == 0) entry.resting = resting_.insert(resting_.end(), key);
    if (resting_.size() > options_.capacity) {
      entries_.erase(entries_.find(*resting_.front()));
      resting_.pop_front();
    }
    changed_.notify_all();
  }

  bool TryToWrite(const Series& series, const std::stop_token& stop) {
    try {
      Write(series, {.timeout = 10s, .idempotent = true, .stop = stop});
      return true;
    } catch (const Error& error) {
      if (options_.log && !stop.stop_requested() && Clock::now() >= next_complaint_) {
        next_complaint_ = Clock::now() + 1min;
        options_.log(std::string("cannot write an event: ") + error.what());
      }
      return false;
    }
  }

  void Write(const Series& series, const Call& call) {
    const std::string& in_namespace = series.event.in_namespace;
    const Path events(kEvents, in_namespace.empty() ? "default" : in_namespace);
    const auto count = [&] {
      client_.MergePatch(events / series.name, Value::Map(Tally(series)), call);
    };
    try {
      if (series.stored) return count();
    } catch (const Error& error) {
      if (!error.not_found()) throw;  // Events expire.
    }
    try {
      client_.Create(events, Encode(series, options_), call);
    } catch (const Error& error) {
      if (!error.conflict()) throw;
      count();  // An earlier try arrived after all.
    }
  }

  Client& client_;
  const EventOptions options_;
  Clock::time_point next_complaint_ = {};  // Only the thread uses it.

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::unordered_map<std::string, Entry> entries_;
  std::multimap<Clock::time_point, const std::string*> due_;
  Keys resting_;  // Written, and remembered in case they repeat. The oldest is first.
  bool writing_ = false;
  int flushing_ = 0;
  uint64_t wakes_ = 0;
  uint64_t dropped_ = 0;

  std::jthread thread_;
};

EventRecorder::EventRecorder(Client& client, EventOptions options)
    : writer_(std::make_unique<Writer>(client, std::move(options))) {}

EventRecorder::~EventRecorder() = default;

void EventRecorder::Record(Event event) { writer_->Record(std::move(event)); }

bool EventRecorder::Flush(Duration timeout) { return writer_->Flush(timeout); }

uint64_t EventRecorder::dropped() const { return writer_->dropped(); }

}  // namespace aliquot::kube::api
