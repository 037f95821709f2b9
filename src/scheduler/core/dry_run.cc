#include "scheduler/core/dry_run.h"

#include "placement/fit.h"

namespace aliquot::scheduler {

void DryRun(const Books& books, const placement::Request& request, const NodeView& node,
            Judgement& judgement) {
  const Roster& roster = books.roster();
  const std::string& name = node.traits.name;
  if (const Roster::Entry* known = roster.Find(name); known && known->view.uid == node.uid) {
    if (const std::string* closed = roster.WhyClosed(name)) return judgement.Refuse(*closed);
    return judgement.Add(books.cluster().Filter(request, {&name, 1}).front());
  }
  if (node.inventory.cards.empty() && !node.unreadable.empty()) {
    return judgement.Refuse(kBadAnnotation + node.unreadable);
  }
  if (!Selects(roster.rules().selector, node.traits)) return judgement.Refuse(kNotSelected);
  placement::NodeState fresh;
  fresh.SetInventory(node.inventory);
  judgement.Add(placement::Fitter(request, books.cluster().QuotaLeft(request)).Judge(fresh));
}

}  // namespace aliquot::scheduler
