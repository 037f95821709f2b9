#include "agent/cards/driver_thread.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>

#include "agent/cards/meter.h"
#include "agent/cards/tegra.h"

namespace aliquot::agent::cards {
namespace {

using std::chrono::nanoseconds;

constexpr Nanos kXidPeriod = 500 * kMillisecond;
constexpr Nanos kStopPatience = 2 * kSecond;

// NVLinks can come up well after the driver, once the switches have been set up.
constexpr int kProbesPerWiring = 6;

}  // namespace

struct DriverThread::Shared {
  std::mutex mutex;
  std::condition_variable changed;

  // Orders.
  bool stop = false;
  std::string let_go_for;
  uint64_t usage_wanted = 0;
  std::deque<std::weak_ptr<DriverJob>> jobs;

  // Results.
  DriverNews news;
  bool has_news = false;
  bool open = false;
  bool ended = false;
  Nanos busy_since = 0;  // 0 while the thread rests.
  uint64_t usage_given = 0;
  std::optional<Usage> usage;

  template <typename Change>
  void Update(const Change& change) {
    const std::lock_guard lock(mutex);
    change();
    changed.notify_all();
  }
};

class DriverThread::Worker {
 public:
  Worker(DriverThreadOptions options, Shared& shared)
      : options_(std::move(options)), shared_(shared) {}

  void Run() {
    std::unique_lock lock(shared_.mutex);
    while (!shared_.stop) {
      const std::string let_go_for = shared_.let_go_for;
      const uint64_t usage_wanted = shared_.usage_wanted;
      const bool measure = usage_wanted != shared_.usage_given;
      const std::weak_ptr<DriverJob> job = TakeJob();
      shared_.busy_since = Now();
      lock.unlock();
      Step(let_go_for);
      std::optional<Usage> usage = measure ? Measure() : std::nullopt;
      if (const auto awaited = job.lock()) Do(*awaited);
      lock.lock();
      shared_.busy_since = 0;
      if (measure) {
        shared_.usage = std::move(usage);
        shared_.usage_given = usage_wanted;
        shared_.changed.notify_all();
      }
      shared_.changed.wait_for(lock, nanoseconds(Rest()), [&] {
        return shared_.stop || shared_.let_go_for != let_go_for ||
               shared_.usage_wanted != usage_wanted || !shared_.jobs.empty();
      });
    }
    lock.unlock();
    Close();
  }

 private:
  Nanos Rest() const { return std::min(kXidPeriod, next_probe_ - Now()); }

  std::weak_ptr<DriverJob> TakeJob() {
    if (shared_.jobs.empty()) return {};
    std::weak_ptr<DriverJob> job = shared_.jobs.front();
    shared_.jobs.pop_front();
    return job;
  }

  void Do(const DriverJob& job) {
    if (job.resets) listener_.reset();
    job.run(nvml_.get());
    if (!job.resets) return;
    Close();
    next_probe_ = 0;
  }

  void Step(const std::string& let_go_for) {
    if (!let_go_for.empty()) {
      WaitFor(let_go_for);
      next_probe_ = Now() + kXidPeriod;
    } else if (was_let_go_ || Now() >= next_probe_) {
      TryProbe();
    }
    was_let_go_ = !let_go_for.empty();
    if (!listener_) return;
    if (const std::vector<Xid> xids = listener_->Take(); !xids.empty()) {
      Report(
          [&](DriverNews& news) { news.xids.insert(news.xids.end(), xids.begin(), xids.end()); });
    }
  }

  void TryProbe() {
    try {
      OnTegra() ? ProbeTegra() : Probe();
      next_probe_ = Now() + options_.probe_period;
    } catch (const DriverMissing& missing) {
      WaitFor(missing.what());
      next_probe_ = Now() + options_.retry_period;
    }
  }

  bool OnTegra() const {
    using settings::Discovery;
    if (options_.discovery != Discovery::kAuto) return options_.discovery == Discovery::kTegra;
    return !nvml_ && IsTegra(options_.places);
  }

  void ProbeTegra() {
    if (!tegra_) tegra_.emplace(options_.places);
    Survey survey = tegra_->TakeSurvey();
    Report([&](DriverNews& news) {
      news.waiting_for = "";
      news.survey = std::move(survey);
    });
  }

  void Probe() {
    if (!nvml_) nvml_ = Nvml::Open(options_.places);
    Survey survey = TakeSurvey(nvml_->api(), options_.places);
    ReadLayouts(*nvml_, survey.cards);
    if (options_.xids && !listener_) listener_.emplace(nvml_->api());
    if (listener_) listener_->Follow(survey.cards);

    std::vector<std::string> uuids;
    for (const SeenCard& card : survey.cards) {
      if (card.silence.empty()) uuids.push_back(card.uuid);
    }
    if (options_.wiring && (uuids != uuids_ || ++probes_ % kProbesPerWiring == 0)) {
      wiring_ = ReadWiring(nvml_->api(), survey.cards);
    }
    uuids_ = std::move(uuids);
    survey.wiring = wiring_;
    Report([&](DriverNews& news) {
      news.waiting_for = "";
      news.survey = std::move(survey);
    });
  }

  std::optional<Usage> Measure() const {
    if (!nvml_) return std::nullopt;
    Usage usage;
    for (const std::string& uuid : uuids_) {
      if (nvml::nvmlDevice_t device = HandleOf(nvml_->api(), uuid)) {
        usage[uuid] = ReadUsage(nvml_->api(), device);
      }
    }
    return usage;
  }

  // Closes first: whoever reads the reason may unload the driver.
  void WaitFor(const std::string& reason) {
    Close();
    Report([&](DriverNews& news) { news.waiting_for = reason; });
  }

  void Close() {
    listener_.reset();
    nvml_.reset();
    uuids_.clear();
  }

  template <typename Add>
  void Report(const Add& add) {
    shared_.Update([&] {
      add(shared_.news);
      shared_.has_news = true;
      shared_.open = nvml_ != nullptr;
    });
  }

  const DriverThreadOptions options_;
  Shared& shared_;
  std::unique_ptr<Nvml> nvml_;
  std::optional<Tegra> tegra_;
  std::optional<XidListener> listener_;
  std::vector<std::string> uuids_;  // Of the cards that answered the last probe.
  std::map<std::string, Wiring> wiring_;
  Nanos next_probe_ = 0;
  uint64_t probes_ = 0;
  bool was_let_go_ = false;
};

DriverThread::DriverThread(DriverThreadOptions options, const std::string& let_go_for)
    : shared_(std::make_shared<Shared>()) {
  shared_->let_go_for = let_go_for;
  thread_ = std::thread([options = std::move(options), shared = shared_] {
    Worker(options, *shared).Run();
    shared->Update([&] { shared->ended = true; });
  });
}

DriverThread::~DriverThread() {
  shared_->Update([&] { shared_->stop = true; });
  std::unique_lock lock(shared_->mutex);
  const bool ended =
      shared_->changed.wait_for(lock, nanoseconds(kStopPatience), [&] { return shared_->ended; });
  lock.unlock();
  ended ? thread_.join() : thread_.detach();
}

DriverNews DriverThread::TakeNews(Nanos patience) {
  std::unique_lock lock(shared_->mutex);
  shared_->changed.wait_for(lock, nanoseconds(patience), [&] { return shared_->has_news; });
  shared_->has_news = false;
  DriverNews news = std::exchange(shared_->news, {});
  if (shared_->busy_since != 0) news.busy_for = Now() - shared_->busy_since;
  return news;
}

void DriverThread::Interrupt() {
  shared_->Update([&] { shared_->has_news = true; });
}

void DriverThread::LetGo(const std::string& reason) {
  shared_->Update([&] { shared_->let_go_for = reason; });
}

void DriverThread::Post(std::weak_ptr<DriverJob> job) {
  shared_->Update([&] { shared_->jobs.push_back(std::move(job)); });
}

std::optional<Usage> DriverThread::Measure(Nanos patience) {
  std::unique_lock lock(shared_->mutex);
  // A thread that has been stuck for so long is not worth another wait.
  const bool stuck = shared_->busy_since != 0 && Now() - shared_->busy_since > patience;
  if (!shared_->open || stuck) return std::nullopt;
  const uint64_t wanted = ++shared_->usage_wanted;
  shared_->changed.notify_all();
  const bool answered = shared_->changed.wait_for(lock, nanoseconds(patience),
                                                  [&] { return shared_->usage_given >= wanted; });
  return answered ? shared_->usage : std::nullopt;
}

}  // namespace aliquot::agent::cards
