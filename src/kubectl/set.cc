#include "kubectl/set.h"

#include <iostream>
#include <random>
#include <set>
#include <thread>
#include <utility>

#include "core/size.h"
#include "kube/annotations.h"
#include "kube/objects.h"
#include "kube/resize.h"
#include "kubectl/printing.h"

namespace aliquot::kubectl {
namespace {

namespace api = kube::api;
using kube::Field;
using kube::ResizeStatus;
using kube::Value;
using placement::Lookup;
using namespace std::chrono_literals;

// A resize that takes longer is worth a word, and is no longer worth frequent looks.
constexpr auto kUsualTime = 3s;

std::string NameOf(const placement::Pod& pod) { return pod.name_space + "/" + pod.name; }

std::optional<ResizeStatus> StatusOf(const placement::Pod& pod) {
  const std::string_view text = Lookup(pod.annotations, kube::kResizeStatusKey);
  return text.empty() ? std::nullopt : std::optional(kube::DecodeResizeStatus(text));
}

void RequireHoldsCards(const placement::Pod& pod) {
  if (pod.ended) throw std::runtime_error(NameOf(pod) + " has ended");
  if (pod.constraints.node_name.empty()) {
    throw std::runtime_error(NameOf(pod) +
                             " is not placed yet, so it has nothing to resize; see aliquot why " +
                             NameOf(pod));
  }
  if (Lookup(pod.annotations, kube::kAllocatedKey).empty()) {
    throw std::runtime_error(NameOf(pod) + " holds no slice of an NVIDIA card");
  }
}

class Resizing {
 public:
  Resizing(api::Client& client, api::Call call, const Arguments& arguments)
      : client_(client),
        call_(std::move(call)),
        arguments_(arguments),
        name_space_(arguments.name_space.empty() ? client.config().default_namespace
                                                 : arguments.name_space),
        path_(api::Path(api::kPods, name_space_) / arguments.pod) {}

  // Returns the pod with the request.
  placement::Pod Ask() {
    const auto object = client_.Find(path_, call_);
    if (!object) {
      throw std::runtime_error("the namespace " + name_space_ + " has no pod " +
                               placement::Quoted(arguments_.pod));
    }
    const placement::Pod pod = kube::DecodePod(Field(*object));
    RequireHoldsCards(pod);
    const std::string text =
        kube::EncodeResizeRequest({std::to_string(std::random_device()()), arguments_.container,
                                   MemoryMiB(pod), arguments_.compute});
    id_ = kube::ResizeIdOf(text);
    const Value metadata =
        Value::Map({{"uid", Value::String(pod.uid)},
                    {"annotations", Value::Map({{kube::kResizeKey, Value::String(text)}})}});
    api::Call call = call_;
    call.idempotent = true;
    return kube::DecodePod(
        Field(client_.MergePatch(path_, Value::Map({{"metadata", metadata}}), call)));
  }

  // Returns the status once it is done.
  ResizeStatus Await(placement::Pod pod) const {
    const auto start = api::Clock::now();
    for (std::string said;; pod = Reread(pod)) {
      const std::optional<ResizeStatus> status = StatusOf(pod);
      const bool ours = status && status->id == id_;
      if (ours && status->state == ResizeStatus::State::kDone) return *status;
      if (ours && status->state == ResizeStatus::State::kRefused) {
        throw std::runtime_error(NameOf(pod) + " was not resized: " + status->reason);
      }
      if (!ours && kube::ResizeIdOf(Lookup(pod.annotations, kube::kResizeKey)) != id_) {
        throw std::runtime_error("somebody has replaced or removed the request; aliquot why " +
                                 NameOf(pod) + " shows what the pod holds");
      }
      RequireHoldsCards(pod);
      const auto waited = api::Clock::now() - start;
      if (waited >= arguments_.patience) {
        throw std::runtime_error("gave up waiting for " + Awaited(pod, status) +
                                 ". The request stands, and aliquot why " + NameOf(pod) +
                                 " shows how far it is");
      }
      if (waited >= kUsualTime) {
        const std::string awaited = Awaited(pod, status);
        if (std::exchange(said, awaited) != awaited)
          std::cerr << Line("aliquot: waiting for " + awaited);
      }
      std::this_thread::sleep_for(waited < kUsualTime ? 100ms : 500ms);
    }
  }

 private:
  Value GetNode(const placement::Pod& pod) const {
    return client_.Get(api::Path(api::kNodes) / pod.constraints.node_name, call_);
  }

  placement::Pod Reread(const placement::Pod& pod) const {
    const auto object = client_.Find(path_, call_);
    if (!object || Field(*object)["metadata"]["uid"].Text() != pod.uid) {
      throw std::runtime_error(NameOf(pod) + " was deleted");
    }
    return kube::DecodePod(Field(*object));
  }

  std::optional<int64_t> MemoryMiB(const placement::Pod& pod) const {
    if (!arguments_.memory) return std::nullopt;
    const cli::MemoryAmount& amount = *arguments_.memory;
    const uint64_t whole = amount.bytes == 0 ? CardMiB(pod) * kMiB : 0;
    return static_cast<int64_t>(RoundUp(amount.Of(whole), kMiB) / kMiB);
  }

  // As the container's cards are registered, which is also what gpumem-percentage is taken of.
  uint64_t CardMiB(const placement::Pod& pod) const {
    const placement::Vendor vendor;
    const std::vector<placement::Card> cards =
        kube::DecodeNode(Field(GetNode(pod)), vendor).inventory.cards;
    const auto held = kube::DecodeSlices(Lookup(pod.annotations, kube::kAllocatedKey), pod, vendor);
    std::set<int64_t> sizes;
    for (size_t position = 0; position < held.size(); ++position) {
      if (!arguments_.container.empty() && pod.containers[position].name != arguments_.container)
        continue;
      for (const placement::Slice& slice : held[position].slices) {
        const auto card = std::ranges::find(cards, slice.uuid, &placement::Card::uuid);
        sizes.insert(card != cards.end() ? card->capacity.memory : 0);
      }
    }
    if (sizes.empty())
      throw std::runtime_error(NameOf(pod) + " has no container " +
                               placement::Quoted(arguments_.container) + " with cards");
    if (sizes.size() > 1 || sizes.contains(0)) {
      throw std::runtime_error("the cards of " + NameOf(pod) +
                               " differ in size or are not registered: give --memory as a size");
    }
    return static_cast<uint64_t>(*sizes.begin());
  }

  std::string Awaited(const placement::Pod& pod, const std::optional<ResizeStatus>& status) const {
    if (!status || status->state != ResizeStatus::State::kBooked) {
      return "aliquot-scheduler to book the change";
    }
    const std::string change = status->id == id_ ? "the change" : "an earlier resize";
    const std::string agent = "the agent on " + pod.constraints.node_name;
    try {
      const Value node = GetNode(pod);
      const kube::ResizeAnswers answers = kube::DecodeResizeAnswers(
          Field(node)["metadata"]["annotations"][kube::kResizeAnswersKey].Text());
      const auto answer = answers.find(pod.uid);
      if (answer == answers.end() || answer->second.id != status->id)
        return agent + " to apply " + change + ", which is booked";
      return "aliquot-scheduler to settle " + change + ", which the agent has answered";
    } catch (const api::Error& error) {
      if (error.status() != 403 && !error.not_found()) throw;
      return agent + " and then aliquot-scheduler to finish " + change + ", which is booked";
    }
  }

  api::Client& client_;
  const api::Call call_;
  const Arguments& arguments_;
  const std::string name_space_;
  const api::Path path_;
  std::string id_;
};

std::string DescribeResize(const std::string& pod, const ResizeStatus& status) {
  const std::string name = pod + "/" + status.container;
  const auto memory = [](int64_t mib) { return std::to_string(mib) + " MiB"; };
  const auto compute = [](int64_t share) {
    return share != 0 ? std::to_string(share) + "%" : "no share";
  };
  std::string text;
  const auto add = [&](const std::string& what, const std::string& from, const std::string& to) {
    if (from != to) text += Line(name + ": " + what + " " + from + " -> " + to);
  };
  for (const auto& [uuid, after] : status.target) {
    const kube::CardAmounts& before = status.previous.at(uuid);
    const std::string where = status.target.size() > 1 ? " on " + uuid : "";
    add("memory" + where, memory(before.memory_mib), memory(after.memory_mib));
    add("compute" + where, compute(before.compute), compute(after.compute));
  }
  return text.empty() ? Line(name + " has that already") : text;
}

}  // namespace

std::string RunSet(api::Client& client, const api::Call& call, const Arguments& arguments) {
  Resizing resizing(client, call, arguments);
  const placement::Pod pod = resizing.Ask();
  if (arguments.patience == 0s) return Line("asked for " + NameOf(pod) + " to be resized");
  const ResizeStatus status = resizing.Await(pod);
  return arguments.json ? kube::EncodeResizeStatus(status) + "\n"
                        : DescribeResize(NameOf(pod), status);
}

}  // namespace aliquot::kubectl
