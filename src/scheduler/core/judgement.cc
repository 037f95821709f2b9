#include "scheduler/core/judgement.h"

#include <map>
#include <set>

namespace aliquot::scheduler {
namespace {

using placement::Verdict;

constexpr size_t kNodesNamed = 5;

std::vector<std::string> ReasonsOf(const Verdict& verdict) {
  if (verdict.outcome != Verdict::Outcome::kCardsRefused) return {ToString(verdict)};
  std::vector<std::string> reasons;
  for (size_t reason = 0; reason < placement::kReasons; ++reason) {
    if (verdict.counts[reason] == 0) continue;
    reasons.emplace_back(ToString(static_cast<placement::Reason>(reason)));
  }
  return reasons;
}

}  // namespace

size_t Judgement::Hash::operator()(const Verdict& verdict) const {
  size_t hash = static_cast<size_t>(verdict.outcome);
  for (const uint16_t count : verdict.counts) hash = hash * 31 + count;
  return hash;
}

void Judgement::Add(const Verdict& verdict) {
  if (verdict.fits()) {
    findings_.push_back(kFits);
    ++fitting_;
    return;
  }
  const auto [known, added] = by_verdict_.try_emplace(verdict);
  if (added) {
    known->second = AddText(ToString(verdict), ReasonsOf(verdict));
    verdicts_.push_back(verdict);
  }
  findings_.push_back(known->second);
}

void Judgement::Refuse(const std::string& text) {
  const auto [known, added] = by_text_.try_emplace(text);
  if (added) known->second = AddText(text, {text});
  findings_.push_back(known->second);
}

uint32_t Judgement::AddText(std::string text, std::vector<std::string> reasons) {
  texts_.push_back(std::move(text));
  reasons_.push_back(std::move(reasons));
  return static_cast<uint32_t>(texts_.size() - 1);
}

std::string Judgement::Summary(Names nodes) const {
  struct Tally {
    size_t nodes = 0;
    std::string names;
  };
  std::map<std::string_view, Tally> tallies;
  for (size_t node = 0; node < size(); ++node) {
    if (fits(node)) continue;
    for (const std::string& reason : reasons_[findings_[node]]) {
      Tally& tally = tallies[reason];
      if (++tally.nodes > kNodesNamed + 1) continue;
      if (tally.nodes > 1) tally.names += ',';
      tally.names += tally.nodes > kNodesNamed ? "..." : nodes[node];
    }
  }
  std::string text = "no available node, " + std::to_string(size()) + " nodes do not meet";
  const char* separator = ": ";
  for (const auto& [reason, tally] : tallies) {
    text.append(separator).append(std::to_string(tally.nodes)).append(" nodes ").append(reason);
    text.append("(").append(tally.names).append(")");
    separator = "; ";
  }
  return text;
}

std::string Judgement::Gist() const {
  std::set<std::string_view> met;
  for (const auto& reasons : reasons_) met.insert(reasons.begin(), reasons.end());
  std::string gist;
  for (const std::string_view reason : met) gist.append(reason).append(";");
  return gist;
}

}  // namespace aliquot::scheduler
