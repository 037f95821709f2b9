// What filter found on each of the nodes that it was asked about.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "placement/verdict.h"

namespace aliquot::scheduler {

using Names = std::span<const std::string>;

// Nodes are added in the order of the question. Many fail alike, so each text is made once.
class Judgement {
 public:
  void Add(const placement::Verdict& verdict);
  void Refuse(const std::string& text);

  size_t size() const { return findings_.size(); }
  size_t fitting() const { return fitting_; }
  bool fits(size_t node) const { return findings_[node] == kFits; }
  const std::string& text(size_t node) const { return texts_[findings_[node]]; }  // If it fails.

  // The different verdicts of the nodes that fail.
  const std::vector<placement::Verdict>& verdicts() const { return verdicts_; }

  // "no available node, 3 nodes do not meet: 2 nodes CardInsufficientMemory(a,b); 1 nodes ..."
  std::string Summary(Names nodes) const;

  // Equal for judgements that met the same reasons, on whichever nodes.
  std::string Gist() const;

 private:
  static constexpr uint32_t kFits = UINT32_MAX;

  struct Hash {
    size_t operator()(const placement::Verdict& verdict) const;
  };

  uint32_t AddText(std::string text, std::vector<std::string> reasons);

  std::vector<uint32_t> findings_;  // Positions in the next two.
  std::vector<std::string> texts_;
  std::vector<std::vector<std::string>> reasons_;
  std::vector<placement::Verdict> verdicts_;
  std::unordered_map<placement::Verdict, uint32_t, Hash> by_verdict_;
  std::unordered_map<std::string, uint32_t> by_text_;
  size_t fitting_ = 0;
};

}  // namespace aliquot::scheduler
