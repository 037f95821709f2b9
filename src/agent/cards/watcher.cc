#include "agent/cards/watcher.h"

#include <list>
#include <mutex>

#include "agent/cards/changes.h"
#include "agent/cards/driver_thread.h"
#include "agent/cards/inventory.h"
#include "agent/cards/mig_offer.h"
#include "agent/log.h"

namespace aliquot::agent::cards {
namespace {

constexpr const char* kHung = "the driver to answer: a call to NVML has not returned";

// Shared with the subscriptions, which may outlive the watcher.
struct Subscribers {
  std::mutex mutex;  // Held during calls.
  std::list<std::function<void()>> calls;
};

DriverThreadOptions ForDriverThread(const WatcherOptions& options) {
  return {.places = {options.driver_roots, options.simulated_library, options.system_root},
          .discovery = options.settings.discovery,
          .wiring = options.settings.link_scores,
          .xids = !options.settings.health.off(),
          .retry_period = options.retry_period,
          .probe_period = options.probe_period};
}

}  // namespace

class Watcher::Loop {
 public:
  explicit Loop(WatcherOptions options)
      : options_(std::move(options)),
        inventory_(options_),
        driver_(ForDriverThread(options_), options_.let_go_for),
        thread_([this](const std::stop_token& stop) { Run(stop); }) {}

  DriverThread& driver() { return driver_; }

  std::shared_ptr<const Snapshot> snapshot() const {
    const std::lock_guard lock(mutex_);
    return snapshot_;
  }

  void Withhold(Withheld withheld) {
    const std::lock_guard lock(mutex_);
    withheld_ = std::move(withheld);
    driver_.Interrupt();
  }

  Subscription Subscribe(std::function<void()> changed) {
    const std::lock_guard lock(subscribers_->mutex);
    const auto place = subscribers_->calls.insert(subscribers_->calls.end(), std::move(changed));
    return {&*place, [subscribers = subscribers_, place](void*) {
              const std::lock_guard lock(subscribers->mutex);
              subscribers->calls.erase(place);
            }};
  }

 private:
  void Run(const std::stop_token& stop) {
    const std::stop_callback wake(stop, [&] { driver_.Interrupt(); });
    std::optional<std::string> waiting_for;
    while (!stop.stop_requested()) {
      const DriverNews news = driver_.TakeNews(std::min(kSecond, options_.probe_period));
      const Nanos now = Now();
      if (news.waiting_for) waiting_for = news.waiting_for;
      if (news.survey) inventory_.Apply(*news.survey);
      for (const Xid& xid : news.xids) inventory_.ApplyXid(xid.uuid, xid.number, now);
      const auto reason = news.busy_for > options_.hang_period ? kHung : waiting_for;
      if (!reason) continue;
      Snapshot next = inventory_.Describe(*reason, now);
      next.starting = !next.ready() && *reason == options_.let_go_for;
      WithholdPlaces(withheld(), next);
      Publish(std::move(next));
    }
  }

  Withheld withheld() const {
    const std::lock_guard lock(mutex_);
    return withheld_;
  }

  void Publish(Snapshot next) {
    const std::shared_ptr<const Snapshot> before = snapshot();
    if (next == *before) return;
    for (const Change& change : ChangesBetween(*before, next)) Log(change.message);
    {
      const std::lock_guard lock(mutex_);
      snapshot_ = std::make_shared<const Snapshot>(std::move(next));
    }
    const std::lock_guard lock(subscribers_->mutex);
    for (const auto& call : subscribers_->calls) call();
  }

  const WatcherOptions options_;
  Inventory inventory_;
  DriverThread driver_;
  const std::shared_ptr<Subscribers> subscribers_ = std::make_shared<Subscribers>();
  mutable std::mutex mutex_;
  std::shared_ptr<const Snapshot> snapshot_ = std::make_shared<const Snapshot>();
  Withheld withheld_;
  std::jthread thread_;
};

Watcher::Watcher(WatcherOptions options) : loop_(std::make_unique<Loop>(std::move(options))) {}

Watcher::~Watcher() = default;

std::shared_ptr<const Snapshot> Watcher::snapshot() const { return loop_->snapshot(); }

Watcher::Subscription Watcher::Subscribe(std::function<void()> changed) {
  return loop_->Subscribe(std::move(changed));
}

void Watcher::LetGo(const std::string& reason) { loop_->driver().LetGo(reason); }

void Watcher::Post(std::weak_ptr<DriverJob> job) { loop_->driver().Post(std::move(job)); }

void Watcher::Withhold(Withheld withheld) { loop_->Withhold(std::move(withheld)); }

std::optional<Usage> Watcher::Measure(Nanos patience) const {
  return loop_->driver().Measure(patience);
}

}  // namespace aliquot::agent::cards
