// Booked against used, by node, namespace and pod (docs/status.md).
#pragma once

#include "kubectl/usage.h"

namespace aliquot::kubectl {

struct Status {
  struct Card {
    placement::Card card;  // As registered. Only its UUID is known if it is not.
    bool registered = true;
    int64_t unmanaged_mib = 0;
    placement::Load booked = {};
    Use used = {};
    int64_t swappable_mib = 0;          // The part of `booked` that may be parked.
    int64_t largest_swappable_mib = 0;  // Of one container.
    int64_t pinned_mib = 0;
  };

  struct Node {
    std::string name;
    std::string closed;  // Why it takes no pods.
    std::string usage_problem;
    std::vector<Card> cards = {};
  };

  struct Holding {
    std::string uuid;
    std::optional<int> index;
    placement::Load booked;
    Use used;
  };

  struct Pod {
    scheduler::PodId id;
    std::string node = {};  // Empty while it waits.
    std::vector<Holding> cards = {};
    bool swappable = false;
    bool resizing = false;
    std::string reserved_on = {};
  };

  struct Namespace {
    int64_t pods = 0;
    int64_t waiting = 0;
    int64_t unknown = 0;  // Pods whose use is missing from `used`, in whole or in part.
    placement::Load booked;
    Use used;
  };

  std::vector<Node> nodes;
  std::vector<Pod> pods;
  std::map<std::string, Namespace> namespaces;
  std::vector<std::string> notes;
};

// Each that is not empty narrows what is shown. A card's figures are always all its tenants'.
struct Scope {
  std::string name_space;
  std::string node;
};

// With the nodes that are gone or have no cards, if pods are booked on them.
std::vector<std::string> NodesIn(const Survey& survey, const Scope& scope);

// `usage` is that of NodesIn.
Status MakeStatus(const Survey& survey, const Scope& scope, const Usage& usage);

std::string ToText(const Status& status, const std::string& by);
std::string ToJson(const Status& status);

}  // namespace aliquot::kubectl
