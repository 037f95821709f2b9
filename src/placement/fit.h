// Fitting one pod onto a node's cards (docs/plan.md).
//
// Sidecars and regular containers are fitted in their order, each on top of those before it. Then
// each init container is fitted beside the sidecars that start before it, on the cards that the
// pod already holds if they suffice, since there it costs nothing up to the pod's own size.
// A container gets either slices of shared cards or, failing that, MIG instances, never both.
#pragma once

#include "placement/mig.h"
#include "placement/rule.h"
#include "placement/topology.h"
#include "placement/verdict.h"

namespace aliquot::placement {

// Serves one request for any number of nodes, and reuses its working memory between them.
class Fitter {
 public:
  // `request` must outlive the fitter. `allowance` is what the namespace's quotas leave.
  Fitter(const Request& request, const Allowance& allowance);

  // The verdict of Assign, without the work that only decides between cards that would all do.
  Verdict Judge(const NodeState& node) { return Run(node, false); }

  // Fills `containers` if the pod fits.
  Verdict Assign(const NodeState& node, std::vector<ContainerSlices>& containers);

  // How much the pod likes a node that it fits. Higher is better.
  double Merit(const NodeState& node) {
    const bool packs = request_.node_policy == NodePolicy::kBinpack;
    return (packs ? node.fullness() : -node.fullness()) + (request_.rule ? Preference(node) : 0);
  }

 private:
  // What the pod takes of one card.
  struct Share {
    Load now;   // While the container that is being fitted runs.
    Load peak;  // The most at any time, which is what it is charged.
    double fullness = 0;
    std::optional<Reason> unsuitable;  // For every container of the pod.
  };

  // A MIG instance that one of the pod's containers is to have.
  struct Placed {
    size_t container;
    size_t card;
    Placement placement;
  };

  // Most cards are of the same kind as the one before, and matching types is slow.
  struct Kind {
    std::string type;
    Mode mode;
    bool accepted;
  };

  Verdict Run(const NodeState& node, bool assign);
  Verdict FitContainer(size_t container, bool choice_matters);
  void RewindTo(size_t init_container);
  void SortCards();
  Verdict Pick(const Ask& ask, bool held_only, std::vector<size_t>& picks) const;
  void PickByLinks(const Ask& ask, bool held_only, std::vector<size_t>& picks);
  bool AcceptsKind(const Card& card);
  std::optional<Reason> TestRoom(size_t card, const Ask& ask, const Load& picked) const;
  std::optional<Reason> TestMemory(size_t card, int64_t wanted) const;
  Load Cost(size_t card, const Ask& ask) const;
  Load Wanted(size_t card, const Ask& ask) const { return ask.On(node_->rooms()[card].capacity); }

  // In fit_instances.cc. They add why each MIG card failed to `refusal`.
  bool FitInstances(size_t container, Verdict& refusal);
  bool ReuseInstances(size_t init_container);
  bool AddInstances(size_t container, std::optional<int> numa, Verdict& refusal);
  std::variant<Placement, Reason> TestInstance(size_t card, size_t container,
                                               const Load& picked) const;

  // In fit_by_rule.cc.
  Verdict FitByRule(size_t container);
  Verdict PickByRule(const Ask& ask, bool held_only, std::vector<Seat>& seats) const;
  std::optional<Reason> TestSeat(const Ask& ask, Seat& seat) const;
  double Preference(const NodeState& node);

  const Request& request_;
  const Allowance allowance_;
  const bool limited_;
  const bool filters_kind_;
  const bool filters_uuid_;
  std::vector<size_t> steps_;  // The containers that want cards, in the order of fitting.

  const NodeState* node_ = nullptr;
  std::vector<size_t> order_;               // The vendor's cards, as they are tried.
  std::vector<Share> shares_;               // By card.
  std::vector<std::vector<size_t>> picks_;  // By container.
  std::vector<Placed> instances_;
  std::vector<std::vector<Seat>> seats_;  // By container, with a Rule.
  bool has_mig_ = false;
  Load charged_;  // The sum of the peaks.
  std::vector<Candidate> candidates_;
  std::optional<Kind> last_kind_;
};

}  // namespace aliquot::placement
