#include "cli/control/meter.h"

#include "cli/error.h"
#include "core/size.h"
#include "placement/words.h"

namespace aliquot::cli::control {
namespace {

std::vector<SeenCard> LookAtCards(Machine& machine, const std::vector<Card>& listed) {
  std::vector<SeenCard> cards;
  const bool can_look_up = IsProcOurs();
  for (const Card& card : listed) {
    SeenCard& seen = cards.emplace_back(SeenCard{card.uuid,
                                                 card.index,
                                                 card.name,
                                                 card.total_bytes,
                                                 Excess(card.total_bytes, card.free_bytes),
                                                 {}});
    for (const CardProcess& process : machine.Processes(card)) {
      seen.processes.push_back(
          {process.pid, process.bytes != 0 ? std::optional(process.bytes) : std::nullopt,
           can_look_up ? ReadProcess(static_cast<pid_t>(process.pid)) : std::nullopt});
    }
  }
  return cards;
}

}  // namespace

Meter::Meter(Machine& machine) : machine_(machine), last_(TakeCensus(machine.runtime())) {}

bool Meter::saw_processes() const {
  return std::ranges::any_of(last_.tenants,
                             [](const auto& entry) { return !entry.second.records.empty(); });
}

Usage Meter::Read() {
  std::vector<SeenCard> cards;
  std::string problem;
  try {
    const CardList list = machine_.ListCards();
    cards = LookAtCards(machine_, list.cards);
    problem = placement::Join(list.failures, "; ");
  } catch (const Error& error) {
    problem = error.what();
  }
  Census now = TakeCensus(machine_.runtime());
  Usage usage = MeasureUsage(last_, std::move(cards), now, OwnPidNamespace());
  usage.card_problem = std::move(problem);
  last_ = std::move(now);
  return usage;
}

}  // namespace aliquot::cli::control
