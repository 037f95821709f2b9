#include <fmt/core.h>

#include "cli/control/commands.h"
#include "cli/control/controller.h"
#include "cli/control/grant_room.h"
#include "cli/control/names.h"
#include "cli/control/options.h"
#include "cli/control/wording.h"
#include "cli/error.h"
#include "cli/run/selection.h"
#include "program/printable.h"

namespace aliquot::cli::control {
namespace {

// Fields are empty where the user gave no option.
struct Changes {
  std::optional<MemoryAmount> memory;
  std::optional<int> compute;
  std::optional<int> priority;
  std::optional<Policy> policy;
  std::optional<std::string> cards;
};

uint64_t ToBytes(Machine& machine, const Grant& grant, const Uuid& card, MemoryAmount amount) {
  if (amount.bytes != 0) return amount.bytes;
  const std::vector<CardRoom> rooms = RoomsFor(machine, grant, {});
  const auto room = std::ranges::find(rooms, card, &CardRoom::uuid);
  if (room == rooms.end()) throw Error(fmt::format("{} does not answer", card.ToText().view()));
  return amount.Of(room->memory_bytes);
}

Grant Apply(Machine& machine, const Changes& changes, Grant grant) {
  const std::vector<Uuid> chosen =
      changes.cards ? CardsNamed(machine, "--gpu", *changes.cards) : std::vector<Uuid>();
  for (const Uuid& card : chosen) {
    if (grant.Find(card) != nullptr || changes.cards == "all") continue;
    throw Error(fmt::format("{} has no part of {}, and a running tenant cannot gain a card",
                            grant.name.view(), card.ToText().view()));
  }
  for (CardGrant& card : grant.cards()) {
    if (changes.cards && std::ranges::count(chosen, card.uuid) == 0) continue;
    if (changes.memory) card.memory_bytes = ToBytes(machine, grant, card.uuid, *changes.memory);
    card.compute = changes.compute.value_or(card.compute);
  }
  grant.priority = changes.priority.value_or(grant.priority);
  grant.policy = changes.policy.value_or(grant.policy);
  return grant;
}

// The amounts that claim more than before, with 0 for the others.
std::vector<CardGrant> Raises(const Grant& before, const Grant& after) {
  std::vector<CardGrant> raises;
  for (CardGrant card : after.cards()) {
    const CardGrant& old = *before.Find(card.uuid);
    if (card.memory_bytes <= old.memory_bytes) card.memory_bytes = 0;
    if (card.compute <= old.compute) card.compute = 0;
    if (card.memory_bytes != 0 || card.compute != 0) raises.push_back(card);
  }
  return raises;
}

void ChangeIfThereIsRoom(Machine& machine, Controller& controller, const Grant& after) {
  const Grant before = controller.grant();
  const std::vector<CardGrant> raises = Raises(before, after);
  if (raises.empty()) return controller.Change(after);
  const auto require_room = [&](const std::vector<Waiter>& waiters) {
    const std::vector<CardRoom> rooms = RoomsFor(machine, before, waiters);
    for (const CardGrant& raise : raises) RequireRoom(rooms, raise);
  };
  const AdmissionLock lock(machine.runtime());
  require_room(WaitersAhead(machine.runtime(), nullptr));
  controller.Change(after);
  // The lock is only a courtesy. Of two that claim the same room, the later to look gives way.
  try {
    require_room({});
  } catch (const Error&) {
    controller.Change(before);
    throw;
  }
}

std::string MemoryText(uint64_t bytes) { return bytes != 0 ? SizeText(bytes) : "no limit"; }
std::string ComputeText(int share) { return share != 0 ? fmt::format("{}%", share) : "no share"; }

std::string OnCard(const Grant& grant, const Uuid& card) {
  return grant.card_count > 1 ? fmt::format(" on {}", card.ToText().view()) : "";
}

std::string DescribeChanges(const std::string& label, const Grant& before, const Grant& after) {
  std::string text;
  const auto add = [&](const std::string& what, const auto& from, const auto& to) {
    if (from != to) text += fmt::format("{}: {} {} -> {}\n", label, what, from, to);
  };
  for (const CardGrant& card : after.cards()) {
    const CardGrant& old = *before.Find(card.uuid);
    const std::string where = OnCard(after, card.uuid);
    const auto [from, to] = std::pair(old.memory_bytes, card.memory_bytes);
    if (MemoryText(from) == MemoryText(to)) {
      add("memory in bytes" + where, from, to);
    } else {
      add("memory" + where, MemoryText(from), MemoryText(to));
    }
    add("compute" + where, ComputeText(old.compute), ComputeText(card.compute));
  }
  add("priority", before.priority, after.priority);
  add("policy", std::string(ToString(before.policy)), std::string(ToString(after.policy)));
  return text.empty() ? fmt::format("{} has that grant already\n", label) : text;
}

void SayWhatIsOver(const Controller& controller) {
  const Census census = controller.Look();
  for (const CardGrant& card : controller.grant().cards()) {
    uint64_t held = 0;
    for (const SeenRecord& seen : census.Find(controller.name())->records) {
      if (seen.record.card == card.uuid) held += seen.record.TotalHeld();
    }
    if (card.memory_bytes == 0 || held <= card.memory_bytes) continue;
    Say(fmt::format(
        "{} holds {}{}, more than its grant of {}. Nothing is taken from it, but its new "
        "allocations are refused until it is below that",
        controller.label(), SizeText(held), OnCard(controller.grant(), card.uuid),
        SizeText(card.memory_bytes)));
  }
}

int Set(Machine& machine, const std::string& name, const Changes& changes) {
  const std::vector<std::string> tenants = ResolveTenants(machine.runtime(), name);
  if (tenants.size() > 1)
    throw Error(name + " has several containers: say NAMESPACE/POD/CONTAINER");
  Controller controller(machine.runtime(), tenants.front());
  const Grant before = controller.grant();
  ChangeIfThereIsRoom(machine, controller, Apply(machine, changes, before));
  Print(DescribeChanges(controller.label(), before, controller.grant()));
  if (changes.memory) SayWhatIsOver(controller);
  if (const auto pod = controller.Look().Find(controller.name())->pod;
      pod && (changes.memory || changes.compute)) {
    Say(
        Printable(fmt::format("the scheduler does not learn of this, and a reboot undoes it. To "
                              "resize the pod for good: aliquot set pod/{} -n {}",
                              pod->pod.view(), pod->name_space.view())));
  }
  if (changes.compute && controller.grant().policy == Policy::kDisable) {
    Say(name + " has the policy disable, so its compute share holds nothing back");
  }
  return 0;
}

}  // namespace

void AddSet(CommandLine& line) {
  Command& set = line.Add("set", "Change the grant of a running tenant");
  const auto& name =
      set.Tenant("NAME",
                 "The tenant, NAMESPACE/POD/CONTAINER on its node, or pod/NAME to resize a pod "
                 "through its cluster (see aliquot set pod/NAME --help)");
  const auto& memory = set.Option("--memory", "SIZE|N%", "Its memory on each card");
  const auto& compute = set.Option("--compute", "N", "Its percent of each card's time, or 0");
  const auto& priority = set.Option("--priority", "N", "Smaller is more urgent");
  const auto& policy =
      set.Option("--policy", "force|borrow|disable", "A strict cap, a guarantee, or no limit");
  const auto& cards = set.Option("--gpu", "LIST", "Change memory and compute on these cards only");
  set.OnRun([&](Machine& machine) {
    if (!memory && !compute && !priority && !policy) {
      throw Error("nothing to set: give --memory, --compute, --priority or --policy");
    }
    if (cards && !memory && !compute) throw Error("--gpu is only for --memory and --compute");
    Changes changes;
    changes.cards = cards;
    if (memory) changes.memory = ParseMemory(*memory);
    if (compute) changes.compute = ParseCompute(*compute);
    if (priority) changes.priority = ParsePriority(*priority);
    if (policy) changes.policy = ParsePolicy(*policy);
    if (policy && !changes.policy) {
      throw Error("--policy \"" + *policy + "\": expected force, borrow or disable");
    }
    return Set(machine, *name, changes);
  });
}

}  // namespace aliquot::cli::control
