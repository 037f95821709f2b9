// The bodies that kube-scheduler and an extender exchange. As in Go, keys are read in any case.
#pragma once

#include "scheduler/core/judgement.h"
#include "scheduler/core/views.h"

namespace aliquot::scheduler {

// A pod of 3 MiB, the API server's limit, and the longest names of more than 100,000 nodes.
inline constexpr size_t kMaxNamesBytes = size_t{32} << 20U;
inline constexpr size_t kMaxBindBytes = size_t{64} << 10U;

// Of filter and prioritize.
struct Question {
  kube::Value pod;
  Names names;
  kube::Value nodes;  // A list of whole Node objects with those names, or null.

  bool has_nodes() const { return nodes.kind != kube::Value::Kind::kNull; }
};

struct BindOrder {
  PodId pod;
  std::string node;
};

// Both throw kube::BadInput. The names are kept in `storage`, which is quicker if it was used
// before.
Question ReadQuestion(std::string_view body, std::vector<std::string>& storage);
BindOrder ReadBindOrder(std::string_view body);

// Reading these answers is most of what the extender costs kube-scheduler, so they leave out what
// it would not use: why nodes fail while another fits, and the nodes with the lowest score, which
// becomes 0. A dry run gives every reason.
std::string WriteFilterAnswer(const Question& question, const Judgement& judgement);
std::string WriteScores(Names nodes, std::span<const int> scores);

// For filter and bind. Empty is bind's success.
std::string WriteError(const std::string& error);

}  // namespace aliquot::scheduler
