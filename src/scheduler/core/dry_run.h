// Filtering whole Node objects, as Cluster Autoscaler sends them. It changes nothing.
#pragma once

#include "scheduler/core/books.h"

namespace aliquot::scheduler {

// Adds the node to `judgement`. One that exists, by its name and UID, is judged as it is now. Any
// other is a template for a new one: its cards are empty, and its agent is taken to be coming.
void DryRun(const Books& books, const placement::Request& request, const NodeView& node,
            Judgement& judgement);

}  // namespace aliquot::scheduler
