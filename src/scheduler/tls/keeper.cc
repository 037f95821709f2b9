#include "scheduler/tls/keeper.h"

#include <algorithm>
#include <condition_variable>
#include <thread>

#include "kube/api/watcher.h"
#include "scheduler/tls/store.h"

namespace aliquot::tls {
namespace {

namespace api = kube::api;
using namespace std::chrono_literals;

constexpr api::Duration kRetry = 1s;

Time Now() { return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()); }

}  // namespace

// Watches only wake it. Each round reads both objects afresh.
class Keeper::Loop {
 public:
  Loop(api::Client& client, std::shared_ptr<http::Credentials> credentials, KeeperOptions options)
      : client_(client),
        credentials_(std::move(credentials)),
        options_(std::move(options)),
        names_(ParseNames(options_.names)),
        interval_(std::clamp<api::Duration>(api::Duration(options_.lifetime) / 20, 100ms, 60s)),
        problem_("no certificate from Secret " + options_.secret + " yet") {
    Watch(api::Path(api::kSecrets, options_.in_namespace), options_.secret);
    if (!options_.webhook_configuration.empty()) {
      Watch(api::Path(api::kMutatingWebhooks), options_.webhook_configuration);
    }
    thread_ = std::jthread([this](const std::stop_token& stop) { Run(stop); });
  }

  std::string problem() const {
    const std::lock_guard lock(mutex_);
    return problem_;
  }

 private:
  void Watch(const api::Path& collection, const std::string& name) {
    const auto wake = [this](const auto&...) {
      const std::lock_guard lock(mutex_);
      changed_ = true;
      woken_.notify_all();
    };
    watchers_.push_back(std::make_unique<api::Watcher>(
        client_, collection, api::WatchHandler{wake, wake, wake},
        api::WatchOptions{.selector = api::Selector::Named(name), .log = options_.log}));
  }

  void Log(const std::string& line) const {
    if (options_.log) options_.log(line);
  }

  void Run(const std::stop_token& stop) {
    const Store store(client_, options_, stop);
    std::string told;
    while (!stop.stop_requested()) {
      const std::string failure = TryRound(store);
      if (stop.stop_requested()) return;
      if (!failure.empty() && failure != told) Log("cannot keep the certificate: " + failure);
      told = failure;

      std::unique_lock lock(mutex_);
      problem_ = Distrust();
      if (!problem_.empty() && !failure.empty()) problem_ += ": " + failure;
      woken_.wait_for(lock, stop, failure.empty() ? interval_ : kRetry, [&] { return changed_; });
      changed_ = false;
    }
  }

  // Returns what went wrong. A conflict means that another replica was first: read what it wrote.
  std::string TryRound(const Store& store) {
    constexpr int kAttempts = 10;
    for (int attempt = 1;; ++attempt) {
      try {
        Round(store);
        return "";
      } catch (const api::Error& error) {
        if (!error.conflict() || attempt == kAttempts) return error.what();
      } catch (const std::exception& error) {
        return error.what();
      }
    }
  }

  void Round(const Store& store) {
    // In this order, a bundle can only be written over one that came from an older Secret.
    webhooks_ = store.ReadWebhooks();
    const Secret secret = store.ReadSecret();
    const Stored stored = Renew(secret.stored, {names_, options_.lifetime, Now(),
                                                HasSettled(secret.stored.next_certificate)});
    if (stored != secret.stored) store.WriteSecret(secret, stored);

    // If the bundle cannot be written, a certificate that is trusted is worth more than a new one.
    if (!Distrust().empty()) Serve(stored);
    const auto is_stale = [&](const auto& each) { return each.second != stored.bundle; };
    if (std::ranges::any_of(webhooks_.bundles, is_stale)) {
      store.WriteBundle(webhooks_, stored.bundle);
      for (auto& [name, bundle] : webhooks_.bundles) bundle = stored.bundle;
      Log("wrote the caBundle of " + options_.webhook_configuration);
    }
    Serve(stored);
  }

  // Whether every bundle has held `certificate` for an interval.
  bool HasSettled(const std::string& certificate) {
    const bool published = webhooks_.AllTrust(certificate);
    if (!published || certificate != settling_) settling_since_ = api::Clock::now();
    settling_ = published ? certificate : "";
    return api::Clock::now() - settling_since_ >= interval_;
  }

  void Serve(const Stored& stored) {
    if (served_ && served_->certificate == stored.certificate) return;
    credentials_->Set(stored.certificate, stored.key);
    served_ = ReadIdentity(stored.certificate, stored.key);
    Log("serving the certificate in Secret " + options_.secret);
  }

  std::string Distrust() const {
    if (!served_) return "no certificate from Secret " + options_.secret + " yet";
    if (served_->expiry <= Now()) return "the certificate has expired";
    if (webhooks_.AllTrust(served_->certificate)) return "";
    return "the caBundle of " + options_.webhook_configuration + " lacks the certificate";
  }

  api::Client& client_;
  const std::shared_ptr<http::Credentials> credentials_;
  const KeeperOptions options_;
  const Names names_;
  const api::Duration interval_;

  // Only the loop's thread uses these.
  Webhooks webhooks_;
  std::optional<Identity> served_;
  std::string settling_;
  api::Clock::time_point settling_since_;

  mutable std::mutex mutex_;
  std::condition_variable_any woken_;
  bool changed_ = false;
  std::string problem_;

  std::vector<std::unique_ptr<api::Watcher>> watchers_;
  std::jthread thread_;
};

Keeper::Keeper(api::Client& client, std::shared_ptr<http::Credentials> credentials,
               KeeperOptions options)
    : loop_(std::make_unique<Loop>(client, std::move(credentials), std::move(options))) {}
Keeper::~Keeper() = default;
std::string Keeper::problem() const { return loop_->problem(); }

}  // namespace aliquot::tls
