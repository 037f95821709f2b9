#include "kube/api/watcher.h"

#include <condition_variable>
#include <random>
#include <thread>
#include <unordered_map>
#include <utility>

#include "kube/api/waiting.h"
#include "kube/field.h"
#include "kube/json.h"

namespace aliquot::kube::api {
namespace {

using namespace std::chrono_literals;

// A watch that ends sooner than this is no sign that the server is well.
constexpr auto kShortestGoodWatch = 500ms;

ObjectId Identify(const Field& metadata) {
  return {metadata["namespace"].Text(), metadata["name"].RequiredName(), metadata["uid"].Text()};
}

std::string KeyOf(const ObjectId& id) { return id.in_namespace + "/" + id.name; }

const Value& ObjectOf(const Value& event) {
  for (const Member& member : event.members()) {
    if (member.key == "object") return member.value;
  }
  throw BadInput(0, "an event has no object");
}

}  // namespace

class Watcher::Loop {
 public:
  Loop(Client& client, Path collection, WatchHandler handler, WatchOptions options)
      : client_(client),
        collection_(std::move(collection)),
        handler_(std::move(handler)),
        options_(std::move(options)),
        thread_([this](const std::stop_token& stop) { Run(stop); }) {}

  bool synced() const {
    const std::lock_guard lock(mutex_);
    return last_list_ > 0;
  }

  std::string problem() const {
    const std::lock_guard lock(mutex_);
    return problem_;
  }

  bool WaitForList(uint64_t number, Duration timeout, const std::stop_token& stop) const {
    std::unique_lock lock(mutex_);
    return listed_.wait_for(lock, stop, timeout, [&] { return last_list_ >= number; });
  }

  // Returns the number of a list that has not begun yet.
  uint64_t AskForList() {
    const std::lock_guard lock(mutex_);
    interrupt_.request_stop();
    return wanted_list_ = lists_begun_ + 1;
  }

 private:
  struct Known {
    std::string uid;
    std::string version;
    uint64_t list = 0;  // The latest list that had begun when it was seen.
  };

  void Run(const std::stop_token& stop) {
    Backoff backoff(200ms, 5s);
    while (!stop.stop_requested()) {
      std::stop_source interrupt;
      const std::stop_callback forward(stop, [&] { interrupt.request_stop(); });
      Duration pause = {};
      Clock::time_point began = Clock::time_point::max();
      try {
        while (MustList(interrupt)) List(stop);
        began = Clock::now();
        Watch(interrupt.get_token());
      } catch (const Error& error) {
        // 410: our version is too old. 500 and 504: the server cannot start from it.
        if (error.status() == 410 || error.status() == 500 || error.status() == 504) version_ = "";
        const bool of_watch = began != Clock::time_point::max();
        if (interrupt.stop_requested() && of_watch) continue;
        // A watch that has grown too old is routine, and no problem unless the list fails too.
        if (!stop.stop_requested() && !(of_watch && error.status() == 410))
          Report(error.what(), error.status() != 410);
        pause = error.retry_after();
      } catch (const BadInput& bad) {
        version_ = "";  // We have missed an event.
        Report(collection_.text() + ": the server sent something unusable: " + bad.what(), true);
      }
      if (opened_ && began < Clock::now() - kShortestGoodWatch) {
        backoff.Reset();
      } else {
        pause = std::max(pause, backoff.Next());
      }
      opened_ = false;
      SleepUntil(Clock::now() + pause, stop);
    }
  }

  // Otherwise `interrupt` is what ends the coming watch for a barrier.
  bool MustList(const std::stop_source& interrupt) {
    const std::lock_guard lock(mutex_);
    if (version_.empty() || wanted_list_ > last_list_) {
      ++lists_begun_;
      return true;
    }
    interrupt_ = interrupt;
    return false;
  }

  void List(const std::stop_token& stop) {
    version_ = "";  // Half a list leaves no version to go on from.
    const auto visit = [&](const Value& object) {
      if (!stop.stop_requested()) Change(object);
    };
    std::string version = client_.List(collection_, {options_.selector, options_.page_size}, visit,
                                       {.timeout = 60s, .attempts = 2, .stop = stop});
    if (stop.stop_requested()) throw Error("stopped", Error::Outcome::kNotDone);
    std::erase_if(known_, [&](const auto& entry) {
      const auto& [key, known] = entry;
      if (known.list == lists_begun_) return false;
      const size_t slash = key.find('/');
      Tell(handler_.removed, ObjectId{key.substr(0, slash), key.substr(slash + 1), known.uid});
      return true;
    });
    version_ = std::move(version);
    Tell(handler_.listed);
    const std::lock_guard lock(mutex_);
    if (last_list_ == 0) problem_.clear();
    last_list_ = lists_begun_;
    listed_.notify_all();
  }

  void Watch(const std::stop_token& stop) {
    const int64_t longest = std::max<int64_t>(options_.renewal.count(), 1);
    const int64_t seconds = std::uniform_int_distribution(longest - longest / 4, longest)(random_);
    const Path path = collection_.With("watch", "true")
                          .With("allowWatchBookmarks", "true")
                          .With("resourceVersion", version_)
                          .With("timeoutSeconds", std::to_string(seconds))
                          .With("labelSelector", options_.selector.labels)
                          .With("fieldSelector", options_.selector.fields);
    const auto opened = [&] {
      opened_ = true;
      Report("", true);
    };
    client_.Stream(path, opened, [&](std::string_view line) { Receive(line); },
                   {.timeout = Duration(longest * 1250), .attempts = 1, .stop = stop});
  }

  void Receive(std::string_view line) {
    if (placement::Trim(line).empty()) return;
    const Value event = ParseApiJson(line);
    const std::string type = Field(event)["type"].Text();
    const Value& object = ObjectOf(event);
    const Field root(object);
    if (type == "ERROR") {
      throw Error("watching " + collection_.text() + ": " + root["message"].Text(),
                  Error::Outcome::kNotDone, static_cast<int>(root["code"].Integer(0, 999, 500)));
    }
    std::string version = root["metadata"]["resourceVersion"].RequiredName();
    if (type == "ADDED" || type == "MODIFIED") {
      Change(object);
    } else if (type == "DELETED") {
      ObjectId id = Identify(root["metadata"]);
      if (const auto gone = known_.extract(KeyOf(id))) {
        id.uid = gone.mapped().uid;
        Tell(handler_.removed, id);
      }
    } else if (type != "BOOKMARK") {
      Field(event)["type"].Fail("is unknown");
    }
    version_ = std::move(version);
  }

  void Change(const Value& object) {
    const Field metadata = Field(object)["metadata"];
    const ObjectId id = Identify(metadata);
    const Known now{id.uid, metadata["resourceVersion"].Text(), lists_begun_};
    const auto [entry, is_new] = known_.try_emplace(KeyOf(id));
    const Known before = std::exchange(entry->second, now);
    if (!is_new && before.uid != now.uid) {
      Tell(handler_.removed, ObjectId{id.in_namespace, id.name, before.uid});
    }
    if (is_new || before.uid != now.uid || before.version != now.version) {
      Tell(handler_.changed, id, object);
    }
  }

  template <typename... Arguments>
  void Tell(const std::function<void(const Arguments&...)>& callback,
            const Arguments&... arguments) {
    try {
      if (callback) callback(arguments...);
    } catch (const std::exception& error) {
      if (options_.log) options_.log("handling " + Subject(arguments...) + ": " + error.what());
    }
  }

  std::string Subject() const { return collection_.text(); }
  std::string Subject(const ObjectId& id, const Value& = {}) const {
    return (id.in_namespace.empty() ? id.name : KeyOf(id)) + " of " + collection_.text();
  }

  // Logs trouble when it starts and ends, and now and then while it lasts.
  void Report(const std::string& problem, bool notable) {
    {
      const std::lock_guard lock(mutex_);
      problem_ = problem;
    }
    if (!options_.log || !notable) return;
    if (problem.empty()) {
      if (std::exchange(complained_, std::nullopt))
        options_.log("watching " + Subject() + " again");
    } else if (!complained_ || Clock::now() > *complained_ + 1min) {
      complained_ = Clock::now();
      options_.log(problem);
    }
  }

  Client& client_;
  const Path collection_;
  const WatchHandler handler_;
  const WatchOptions options_;

  // Only the thread uses these.
  std::unordered_map<std::string, Known> known_;
  std::string version_;  // Where to watch from, or empty if a list is needed.
  bool opened_ = false;
  std::optional<Clock::time_point> complained_;
  std::minstd_rand random_{std::random_device()()};

  mutable std::mutex mutex_;
  mutable std::condition_variable_any listed_;
  std::string problem_ = "the first list has not arrived";
  std::stop_source interrupt_;
  uint64_t lists_begun_ = 0;  // Only the thread writes it.
  uint64_t last_list_ = 0;    // That was handed over whole.
  uint64_t wanted_list_ = 0;

  std::jthread thread_;
};

Watcher::Watcher(Client& client, Path collection, WatchHandler handler, WatchOptions options)
    : loop_(std::make_unique<Loop>(client, std::move(collection), std::move(handler),
                                   std::move(options))) {}

Watcher::~Watcher() = default;

bool Watcher::synced() const { return loop_->synced(); }

std::string Watcher::problem() const { return loop_->problem(); }

bool Watcher::Barrier(Duration timeout, const std::stop_token& stop) {
  return loop_->WaitForList(loop_->AskForList(), timeout, stop);
}

}  // namespace aliquot::kube::api
