#include "agent/plugin/plugin.h"

#include "agent/cards/publisher.h"
#include "agent/log.h"
#include "agent/plugin/additions.h"
#include "agent/plugin/instance_series.h"
#include "agent/plugin/mixed_resources.h"
#include "agent/plugin/pinned_memory.h"
#include "agent/plugin/registration.h"
#include "agent/plugin/resizer.h"
#include "agent/plugin/sweeper.h"
#include "kube/api/events.h"

namespace aliquot::agent::plugin {
namespace {

using Phase = kube::AgentState::Phase;

// Time for a scheduler to see that the node drains, and for its last binds to arrive.
constexpr Nanos kQuietTime = kSecond;
constexpr auto kDrainInterval = std::chrono::milliseconds(200);

// A kubelet makes its socket a moment before it serves it.
constexpr Nanos kRetryPeriod = 250 * kMillisecond;

kube::api::Event ClashEvent(const std::string& node, const std::string& message) {
  // `kubectl describe node` looks for the node's name in place of its UID.
  return {.kind = "Node",
          .name = node,
          .uid = node,
          .warning = true,
          .reason = "DevicePluginClash",
          .message = message};
}

// Cards are of no use while the runtime cannot be told how to show them to a container, or
// while claims that no scheduler of ours counts hold some.
cards::Snapshot UsableCards(const Node& node, store::Store& store) {
  cards::Snapshot cards = *node.cards.snapshot();
  if (node.cdi != nullptr && cards.ready() && cards.cards.size() + cards.mixed_devices.size() > 0) {
    cards.waiting_for = node.cdi->Maintain([&] { return CdiOfferOf(cards, store.Read().records); });
  }
  if (cards.ready() && store.Read().has_claims()) {
    cards.waiting_for = "the end of the pods that hold its cards through DRA";
  }
  return cards;
}

}  // namespace

struct Plugin::Parts {
  Parts(const Node& node, const AllocationCounts& counts)
      : store(node.options.state_dir, node.options.runtime_dir),
        library(node.options.library, node.options.install_dir()),
        instances(node, store),
        allocator(node, store, library, instances, counts, stop.get_token()),
        publisher(node.client, node.cards, {node.options.node_name, node.options.own_pod}),
        events(node.client,
               {.component = "aliquot-agent", .host = node.options.node_name, .log = Log}) {}

  std::stop_source stop;
  store::Store store;
  store::Library library;
  Instances instances;
  Allocator allocator;
  cards::Publisher publisher;
  kube::api::EventRecorder events;
};

Plugin::Plugin(const Node& node, Metrics& metrics)
    : node_(node),
      counts_(metrics),
      serving_(metrics.AddGauge("aliquot_plugin_serving", "1 while the node takes new pods.")) {}

Plugin::~Plugin() = default;

Status Plugin::Start() {
  try {
    parts_ = std::make_unique<Parts>(node_, counts_);
    parts_->store.Restore();
    parts_->library.Restore(parts_->store.Read().Libraries());
  } catch (const std::runtime_error& error) {
    return Status::Error("%s", error.what());
  }
  Log("containers get " + parts_->library.file());
  return {};
}

Status Plugin::Run(const StopSignal& stop) {
  Wakeup wakeup;
  const auto wake = [&] { wakeup.Ring(); };
  const auto subscription = node_.cards.Subscribe([&] {
    wake();
    node_.pods.departures().Ring();  // The sweeper may have a card's mode to switch.
  });
  const Sweeper sweeper(node_.pods, parts_->store, parts_->library, parts_->instances);
  const Resizer resizer(node_, parts_->store, parts_->allocator, parts_->publisher);
  PinnedMemory pinned;
  MixedResources mixed(node_, parts_->store, counts_, wake);
  Registration registration(node_.options, node_.options.settings.vendor.count_resource,
                            {std::bind_front(&Allocator::Prefer, &parts_->allocator),
                             std::bind_front(&Allocator::Allocate, &parts_->allocator), wake});
  Registration::State last = {Problem()};
  while (!stop.Wait(0)) {
    parts_->publisher.SetPinned(pinned.Damp(ReadPinned(node_.options.runtime_dir), Now()));
    const cards::Snapshot cards = UsableCards(node_, parts_->store);
    Registration::State state = registration.Advance(cards);
    const auto of_mixed = mixed.Advance(cards);
    if (of_mixed && (cards.cards.empty() || state.waiting_for.empty())) state = *of_mixed;
    if (std::exchange(last, state) != state) {
      SetProblem(state.waiting_for, false);
      if (state.clash)
        parts_->events.Record(ClashEvent(node_.options.node_name, state.waiting_for));
    }
    wakeup.Sleep(state.waiting_for.empty() ? kSecond : kRetryPeriod, stop.fd(), registration.fd());
  }
  parts_->stop.request_stop();
  return {};
}

void Plugin::Drain() {
  const Nanos deadline = Now() + node_.options.drain_timeout;
  const bool was_serving = Problem().empty();
  SetProblem("the agent is stopping", true);
  const Nanos patience = std::min(node_.options.drain_timeout, was_serving ? INT64_MAX : kSecond);
  if (!parts_->publisher.WaitUntilStored(patience) || !was_serving) return;

  std::string said;
  for (const Nanos quiet_at = Now() + kQuietTime; Now() < deadline;) {
    std::this_thread::sleep_for(kDrainInterval);
    if (Now() < quiet_at) continue;
    std::string news;
    try {
      const std::chrono::milliseconds left((deadline - Now()) / kMillisecond);
      const std::vector<std::string> awaited = parts_->allocator.Awaited(left);
      if (awaited.empty()) return;
      news = awaited.front() + " is still to be served";
    } catch (const std::runtime_error& error) {
      news = std::string("cannot tell whether pods are on their way: ") + error.what();
    }
    if (std::exchange(said, news) != news) Log(news);
  }
  if (!said.empty()) Log("--drain-timeout is over");
}

void Plugin::AddSeries(metrics::Page& page, bool legacy_names) const {
  if (!parts_) return;
  AddInstanceSeries(page, parts_->store.Read().records, *node_.cards.snapshot(),
                    node_.options.node_name, legacy_names);
}

store::Store& Plugin::store() { return parts_->store; }

const store::Library& Plugin::library() const { return parts_->library; }

std::string Plugin::Problem() const {
  const std::lock_guard lock(mutex_);
  return problem_;
}

void Plugin::SetProblem(const std::string& problem, bool draining) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(draining_, draining_ || draining)) return;
  problem_ = problem;
  serving_ = problem.empty() ? 1 : 0;
  const Phase phase = draining          ? Phase::kDraining
                      : problem.empty() ? Phase::kServing
                                        : Phase::kWaiting;
  parts_->publisher.SetPhase(phase, problem);
  Log(problem.empty() ? "offering " + node_.options.settings.vendor.count_resource
                      : "taking no pods: " + problem);
}

}  // namespace aliquot::agent::plugin
