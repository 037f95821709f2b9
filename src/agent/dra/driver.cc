#include "agent/dra/driver.h"

#include "agent/dra/names.h"
#include "agent/dra/own_node.h"
#include "agent/dra/preparer.h"
#include "agent/dra/registration.h"
#include "agent/dra/reporter.h"
#include "agent/dra/slice_publisher.h"
#include "agent/log.h"
#include "agent/plugin/additions.h"
#include "agent/plugin/sweeper.h"

namespace aliquot::agent::dra {
namespace {

// The kubelet is slow to repeat a call that failed, so the cards get this long to appear first.
constexpr Nanos kCardsPatience = 5 * kSecond;

constexpr Nanos kRestorePeriod = 30 * kSecond;

Metrics::Value& AddResult(Metrics& metrics, const char* result) {
  return metrics.AddCounter("aliquot_dra_prepares_total",
                            "Claims that the kubelet asked to prepare, by how that ended.",
                            {{"result", result}});
}

}  // namespace

// What the device plugin would keep. Its sweeper sees out the pods that it served earlier.
struct Driver::Keeping {
  explicit Keeping(const plugin::Node& node)
      : store(node.options.state_dir, node.options.runtime_dir),
        library(node.options.library, node.options.install_dir()),
        instances(node, store) {
    store.Restore();
    library.Restore(store.Read().Libraries());
    Log("containers get " + library.file());
  }

  store::Store store;
  store::Library library;
  plugin::Instances instances;
};

class Driver::Loop {
 public:
  Loop(Driver& driver, store::Store& store, const store::Library& library)
      : driver_(driver),
        node_(driver.node_),
        options_(driver.options_),
        store_(store),
        call_{.timeout = std::chrono::seconds(10), .stop = stop_.get_token()},
        preparer_(node_, options_, driver.pods_, store, library, stop_.get_token()),
        reporter_(node_.client, node_.options.node_name) {
    if (options_.serves) preparer_.RestoreSpecs();
  }

  void Run(const StopSignal& stop) {
    const auto wake = [this] { driver_.pods_.changes().Ring(); };
    const auto subscription = node_.cards.Subscribe(wake);
    if (options_.offers) own_node_.emplace(node_, wake);
    if (options_.serves) {
      slice_.emplace(node_.client, node_.options.node_name, wake);
      registration_.emplace(
          node_.options.kubelet_dir,
          kubelet::DraHandlers{std::bind_front(&Loop::Prepare, this),
                               std::bind_front(&Preparer::Unprepare, &preparer_), wake});
    }
    while (!stop.Wait(0)) {
      if (registration_ && slice_) {
        const std::string problem = Advance(*registration_, *slice_);
        if (options_.offers) driver_.SetProblem(problem);
      }
      Tidy();
      driver_.pods_.changes().Sleep(kSecond, stop.fd());
    }
    registration_.reset();
  }

  // Ends the calls that wait for the API server.
  void Interrupt() { stop_.request_stop(); }

 private:
  std::vector<kubelet::PreparedDevice> Prepare(const kubelet::ClaimId& id) {
    try {
      std::vector<kubelet::PreparedDevice> devices = preparer_.Prepare(id);
      driver_.pods_.changes().Ring();  // The cards' order may have changed.
      ++driver_.prepared_;
      return devices;
    } catch (const std::runtime_error& error) {
      ++driver_.refused_;
      Log("refused the claim " + id.name_space + "/" + id.name + ": " + error.what());
      throw;
    }
  }

  // Returns why the node takes no new claims, or nothing.
  std::string Advance(Registration& registration, SlicePublisher& slice) {
    const cards::Snapshot cards = *node_.cards.snapshot();
    const store::Store::Contents contents = store_.Read();
    std::string waiting_for = cards.waiting_for;
    if (node_.cdi != nullptr && cards.ready() && !cards.cards.empty() &&
        (options_.offers || contents.has_claims())) {
      waiting_for =
          node_.cdi->Maintain([&] { return plugin::CdiOfferOf(cards, contents.records); });
    }
    if (cards.ready()) settled_at_ = 0;
    if (Now() < settled_at_) return "waiting for " + waiting_for;
    std::string unregistered = registration.Advance();
    if (!own_node_) {
      reporter_.OfSlice(slice.Publish(std::nullopt, "", call_));
      return "";
    }

    if (!node_.pods.Booked()) return "the API server has not shown the node's pods yet";
    const Reasons withheld = CardsToWithhold(cards, contents.records, node_);
    reporter_.OfCards(cards, withheld);
    // A kubelet removes the slices of a driver that it does not know.
    if (!unregistered.empty()) return unregistered;
    const std::string node_uid = own_node_->uid();
    if (node_uid.empty()) return "the API server has not shown the node yet";
    try {
      if (options_.clears_annotations) own_node_->ClearAnnotations(call_);
    } catch (const std::runtime_error& error) {
      return std::string("cannot withdraw the device plugin's cards: ") + error.what();
    }
    const kube::Value devices = waiting_for.empty()
                                    ? DevicesOf(cards, withheld, preparer_.Allocated())
                                    : kube::Value::List({});
    std::string unpublished = slice.Publish(devices, node_uid, call_);
    reporter_.OfSlice(unpublished);
    if (!unpublished.empty()) return unpublished;
    if (!waiting_for.empty()) return "waiting for " + waiting_for;
    if (!devices.members().empty()) return "";
    if (withheld.empty()) return "the node has no card to offer";
    return withheld.begin()->first + " " + withheld.begin()->second;
  }

  void Tidy() {
    try {
      if (options_.serves && Now() >= restore_at_) {
        restore_at_ = Now() + kRestorePeriod;
        preparer_.RestoreSpecs();
      }
      if (const auto pods = driver_.pods_.Watched()) reporter_.OfPods(*pods, store_.Read().claims);
      preparer_.Tidy();
      untidy_.clear();
    } catch (const std::runtime_error& error) {
      const bool is_new = std::exchange(untidy_, error.what()) != error.what();
      if (is_new && !stop_.stop_requested()) Log("cannot tidy up the claims: " + untidy_);
    }
  }

  Driver& driver_;
  const plugin::Node node_;
  const Options options_;
  store::Store& store_;
  std::stop_source stop_;
  const kube::api::Call call_;
  Preparer preparer_;
  Reporter reporter_;

  Nanos settled_at_ = Now() + kCardsPatience;
  Nanos restore_at_ = Now() + kRestorePeriod;
  std::string untidy_;

  std::optional<OwnNode> own_node_;
  std::optional<SlicePublisher> slice_;
  std::optional<Registration> registration_;
};

Driver::Driver(const plugin::Node& node, Options options, ClaimPods& pods, plugin::Plugin* plugin,
               Metrics& metrics)
    : node_(node),
      options_(std::move(options)),
      pods_(pods),
      plugin_(plugin),
      prepared_(AddResult(metrics, "prepared")),
      refused_(AddResult(metrics, "refused")),
      serving_(metrics.AddGauge("aliquot_dra_serving", "1 while the node takes new claims.")) {}

Driver::~Driver() = default;

Status Driver::Start() {
  try {
    if (plugin_ != nullptr) {
      loop_ = std::make_unique<Loop>(*this, plugin_->store(), plugin_->library());
    } else {
      keeping_ = std::make_unique<Keeping>(node_);
      loop_ = std::make_unique<Loop>(*this, keeping_->store, keeping_->library);
    }
  } catch (const std::runtime_error& error) {
    return Status::Error("%s", error.what());
  }
  return {};
}

Status Driver::Run(const StopSignal& stop) {
  std::optional<plugin::Sweeper> sweeper;
  if (keeping_)
    sweeper.emplace(node_.pods, keeping_->store, keeping_->library, keeping_->instances);
  const std::jthread worker([&] { loop_->Run(stop); });
  while (!stop.Wait(3600 * kSecond)) {
  }
  loop_->Interrupt();
  return {};
}

std::string Driver::Problem() const {
  const std::lock_guard lock(mutex_);
  return problem_;
}

void Driver::SetProblem(const std::string& problem) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(problem_, problem) == problem) return;
  serving_ = problem.empty() ? 1 : 0;
  Log(problem.empty() ? std::string("offering ") + kDriver : "taking no claims: " + problem);
}

}  // namespace aliquot::agent::dra
