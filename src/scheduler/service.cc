#include "scheduler/service.h"

#include "scheduler/admission/route.h"
#include "scheduler/binder.h"
#include "scheduler/caretaker.h"
#include "scheduler/extender.h"
#include "scheduler/log.h"
#include "scheduler/preemptor.h"
#include "scheduler/report/routes.h"
#include "scheduler/resizer.h"
#include "scheduler/tls/files.h"

namespace aliquot::scheduler {
namespace {

namespace api = kube::api;

constexpr const char* kName = "aliquot-scheduler";

// Each part is declared after those that it uses.
class Service {
 public:
  Service(Options options, const api::Config& config);
  ~Service();

  void Listen();

 private:
  api::EventOptions EventSource() const;
  Extender::Hooks ExtenderHooks();
  void StartTls();
  std::vector<http::Route> Routes();
  http::Response Readiness() const;
  void Listen(const char* what, http::ServerOptions options);

  const Options options_;
  State state_;
  api::Client client_;
  api::Client paced_client_;
  Scribe scribe_;
  Informer informer_;
  Leadership leadership_;
  Caretaker caretaker_;
  Resizer resizer_;
  Preemptor preemptor_;
  Extender extender_;
  Binder binder_;
  std::jthread scribing_;

  std::shared_ptr<http::Credentials> credentials_;
  std::optional<tls::FileFollower> certificate_files_;
  std::optional<tls::Keeper> certificate_keeper_;
  std::list<http::Server> servers_;
};

Service::Service(Options options, const api::Config& config)
    : options_(std::move(options)),
      state_(options_.nodes, options_.admission.vendors),
      client_(config, {kName}),
      paced_client_(config, {kName, options_.qps, options_.burst}),
      scribe_(paced_client_, EventSource()),
      informer_(state_, client_, scribe_, options_.admission.placement, options_.admission.vendors),
      leadership_(client_, informer_, options_.election),
      caretaker_(state_, client_, leadership_, options_.admission.placement),
      resizer_(state_, client_, leadership_, scribe_, options_.admission.placement.swap_factor),
      preemptor_(state_, client_, leadership_, scribe_),
      extender_(state_, options_.admission, ExtenderHooks()),
      binder_(state_, client_, leadership_, scribe_, options_.admission, options_.locks),
      scribing_([this](const std::stop_token& stop) {
        scribe_.Run(stop, [this] { return leadership_.leading(); });
      }) {}

Service::~Service() {
  servers_.clear();
  client_.Shutdown();
  paced_client_.Shutdown();
}

api::EventOptions Service::EventSource() const {
  const std::string& name = options_.admission.scheduler_name;
  return {.component = name.empty() ? kName : name, .host = options_.host, .log = Log};
}

Extender::Hooks Service::ExtenderHooks() {
  return {.await_leading = [this] { return leadership_.Await(); },
          .await_synced = [this] { return informer_.synced() ? "" : informer_.problem(); },
          .refused = [this](const PodId& pod,
                            const std::string& why) { scribe_.Warn(pod, "FilteringFailed", why); }};
}

void Service::StartTls() {
  if (options_.certificate_file.empty() && options_.keeper.secret.empty()) return;
  const std::string& authority = options_.client_ca_file;
  credentials_ =
      std::make_shared<http::Credentials>(authority.empty() ? "" : tls::ReadPemFile(authority));
  if (options_.keeper.secret.empty()) {
    certificate_files_.emplace(credentials_, options_.certificate_file, options_.key_file, Log);
    return;
  }
  tls::KeeperOptions keeper = options_.keeper;
  if (keeper.in_namespace.empty()) keeper.in_namespace = client_.config().default_namespace;
  keeper.log = Log;
  certificate_keeper_.emplace(client_, credentials_, std::move(keeper));
}

// A follower is ready too, since it serves the webhook and the dry run.
http::Response Service::Readiness() const {
  std::string problem = informer_.problem();
  if (problem.empty()) problem = leadership_.problem();
  if (problem.empty() && certificate_keeper_) problem = certificate_keeper_->problem();
  if (!problem.empty()) return http::Response::Text(503, "not ready: " + problem);
  return http::Response::Text(200, leadership_.leading() ? "ok: leading" : "ok: following");
}

std::vector<http::Route> Service::Routes() {
  admission::Options admission = options_.admission;
  admission.quotas = [this](const std::string& name) { return informer_.QuotasOf(name); };
  admission.other_quotas = std::bind_front(&Informer::QuotasOf, &informer_);
  return {
      {"GET", "/healthz", [](const http::Request&) { return http::Response::Text(200, "ok"); }},
      {"GET", "/readyz", [this](const http::Request&) { return Readiness(); }},
      {"POST", "/filter", std::bind_front(&Extender::Filter, &extender_), http::kNodeListBytes},
      {"POST", "/prioritize", std::bind_front(&Extender::Prioritize, &extender_), kMaxNamesBytes,
       /*trusted_only=*/true},
      {"POST", "/bind", std::bind_front(&Binder::Bind, &binder_), kMaxBindBytes,
       /*trusted_only=*/true},
      admission::Route(std::move(admission), state_.counters)};
}

void Service::Listen(const char* what, http::ServerOptions options) {
  if (options.address.empty()) return;
  const std::string host = options.address.substr(0, options.address.rfind(':'));
  const char* scheme = options.tls ? " on https://" : " on http://";
  const uint16_t port = servers_.emplace_back(std::move(options)).port();
  Log(std::string("serving ") + what + scheme + host + ":" + std::to_string(port));
}

void Service::Listen() {
  StartTls();
  const report::Options report{options_.admission.placement.vendor, options_.legacy_metrics,
                               options_.agent_port, [this] {
                                 return report::Standing{informer_.synced(), leadership_.leading()};
                               }};
  Listen("metrics",
         {options_.metrics_bind, report::MetricsRoutes(state_.mirror, state_.counters, report)});
  Listen("the page", {options_.page_bind, report::PageRoutes(state_.mirror, report)});
  Listen("the webhook", {options_.webhook_bind, Routes(), credentials_});
  Listen("the extender",
         {options_.http_bind, Routes(), options_.webhook_bind.empty() ? credentials_ : nullptr});
}

}  // namespace

void Serve(Options options, const std::function<void()>& wait) {
  const api::Config config = api::LoadConfig(options.kubeconfig);
  Service service(std::move(options), config);
  service.Listen();
  wait();
}

}  // namespace aliquot::scheduler
