#include "agent/monitor/survey.h"

#include "census/affiliation.h"

namespace aliquot::agent::monitor {
namespace {

void AddVideo(CardSurvey& card, const std::string& tenant, uint32_t pid) {
  const cards::ProcessUsage& process = card.reading.processes.at(pid);
  Sighting& sum = card.by_tenant[tenant];
  sum.encoder_percent = std::min(sum.encoder_percent + process.encoder_percent, 100U);
  sum.decoder_percent = std::min(sum.decoder_percent + process.decoder_percent, 100U);
}

void AddStrays(CardSurvey& card, const std::vector<census::ListedProcess>& strays,
               const census::Affiliation& affiliation) {
  for (const census::ListedProcess& stray : strays) {
    const auto pid = static_cast<pid_t>(stray.pid);
    // In this order, so that a process which ends meanwhile raises no alarm.
    const bool enforced = stray.facts && census::HasJoinedLedger(pid);
    const census::SeenTenant* owner = stray.facts ? affiliation.Of(pid) : nullptr;
    if (owner == nullptr) {
      card.unmanaged_bytes += stray.bytes.value_or(0);
      continue;
    }
    Sighting& sighting = card.by_tenant[owner->name];
    sighting.untracked_bytes += stray.bytes.value_or(0);
    if (!enforced) ++sighting.unenforced_processes;
    AddVideo(card, owner->name, stray.pid);
  }
}

}  // namespace

std::vector<census::SeenCard> Surveyor::WithFacts(const cards::Usage& readings) const {
  const bool can_look_up = census::IsProcOurs();
  std::vector<census::SeenCard> cards;
  for (const auto& [name, card] : readings) {
    const std::optional<Uuid> uuid = Uuid::Parse(name);
    if (!uuid) continue;
    census::SeenCard& seen = cards.emplace_back();
    seen.uuid = *uuid;
    seen.name = name;
    for (const auto& [pid, usage] : card.processes) {
      census::ListedProcess& process = seen.processes.emplace_back();
      process.pid = pid;
      process.bytes = usage.memory_bytes;
      if (const auto known = known_.find(process.pid); known != known_.end()) {
        process.facts = known->second;
      } else if (can_look_up) {
        process.facts = census::ReadProcess(static_cast<pid_t>(process.pid));
      }
    }
  }
  return cards;
}

Survey Surveyor::Attribute(const cards::Usage& readings, const census::Census& before,
                           const census::Census& after) {
  const std::vector<census::SeenCard> cards = WithFacts(readings);
  Survey survey = {Now(), {}};
  std::optional<census::Affiliation> affiliation;
  const uint64_t own_namespace = census::OwnPidNamespace();
  known_.clear();
  for (const census::SeenCard& seen : cards) {
    CardSurvey& card = survey.cards[seen.name];
    card.reading = readings.at(seen.name);
    const census::CardUse use = census::SortOutProcesses(seen, before, after, own_namespace);
    for (const census::ListedProcess& process : seen.processes) {
      const auto member = use.members.find(process.pid);
      if (member == use.members.end()) continue;
      known_[process.pid] = process.facts;
      AddVideo(card, member->second, process.pid);
    }
    if (!use.card.processes.empty()) {
      if (!affiliation) affiliation.emplace(runtime_, after);
      AddStrays(card, use.card.processes, *affiliation);
    }
    card.reading.processes.clear();
  }
  return survey;
}

}  // namespace aliquot::agent::monitor
