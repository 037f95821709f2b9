#include "kubectl/printing.h"
#include "kubectl/why.h"

namespace aliquot::kubectl {
namespace {

using Option = Explanation::Option;

bool Touches(const Remedy& remedy, const Change& field) {
  return std::ranges::any_of(remedy.changes, [&](const Change& each) {
    return each.key == field.key && each.container == field.container;
  });
}

// The smallest, and after it those that spare a field of each one before them.
std::vector<Option> Alternatives(std::vector<Option> all) {
  constexpr size_t kMost = 3;
  std::ranges::sort(all, {}, [](const Option& option) {
    return std::pair(option.remedy.size(), std::string_view(option.node));
  });
  std::vector<Option> kept;
  for (Option& option : all) {
    const auto is_within = [&](const Option& smaller) {
      return std::ranges::all_of(smaller.remedy.changes, [&](const Change& field) {
        return Touches(option.remedy, field);
      });
    };
    if (kept.size() < kMost && std::ranges::none_of(kept, is_within)) {
      kept.push_back(std::move(option));
    }
  }
  return kept;
}

// Room that a preemption has freed is kept from all but more urgent pods.
void CountReservations(Survey& survey, Explanation& why) {
  const auto own =
      std::ranges::find(survey.pods, why.pod.uid, [](const auto& each) { return each.id.uid; });
  const int64_t priority = own != survey.pods.end() ? own->priority : 0;
  for (scheduler::PodView& other : survey.pods) {
    const std::string node = ReservedNodeOf(other);
    if (node.empty()) continue;
    if (other.id.uid == why.pod.uid) {
      why.reserved_on = node;
    } else if (other.reservation && other.priority >= priority) {
      survey.cluster.Book(other.booking.emplace(other.reservation->booking));
      why.notes.push_back("room on " + node + " is kept for " + other.id.path() +
                          ", which has had pods evicted");
    }
  }
}

std::vector<Explanation::QuotaLeft> QuotasOf(const Survey& survey, const placement::Pod& pod) {
  std::vector<Explanation::QuotaLeft> quotas;
  for (const placement::Quota& quota : survey.quotas) {
    placement::QuotaBook book;
    book.Set(quota);
    for (const scheduler::PodView& other : survey.pods) {
      if (!other.booking || other.id.name_space != pod.name_space || other.id.uid == pod.uid)
        continue;
      const placement::Booking& booking = *other.booking;
      for (const auto& [uuid, load] : ChargesOf(booking)) book.Charge(booking.traits, load);
    }
    const placement::Allowance left = book.Left(pod.traits);
    if (left != placement::Allowance{}) quotas.push_back({quota.name, left});
  }
  return quotas;
}

Explanation::Node Judge(const Survey& survey, const std::string& name, const placement::Pod& pod,
                        const placement::Verdict& verdict) {
  Explanation::Node node{name, true, verdict.fits(), ToString(verdict)};
  const char* obstacle = Obstacle(pod.constraints, survey.node(name).traits);
  if (const std::string bar = obstacle != nullptr ? obstacle : survey.WhyClosed(name);
      !bar.empty()) {
    node.open = false;
    node.reason = bar;
  }
  return node;
}

std::pair<int, double> Distance(const Explanation::Node& node) {
  if (!node.open) return {node.cards_fit ? 3 : 4, 0};
  if (node.remedy) return {1, node.remedy->size()};
  return {node.cards_fit ? 0 : 2, 0};
}

void FindRemedies(const Survey& survey, const placement::Config& config, Explanation& why) {
  RemedyFinder finder(survey.cluster, config, why.pod);
  std::vector<Option> options;
  for (Explanation::Node& node : why.nodes) {
    if (!node.open || node.cards_fit) continue;
    if (finder.exhausted()) {
      why.notes.push_back("the search for a smaller request ended before the node " + node.name);
      break;
    }
    for (Remedy& remedy : finder.On(node.name)) {
      if (!node.remedy) node.remedy = remedy;
      options.push_back({std::move(remedy), node.name});
    }
  }
  why.options = Alternatives(std::move(options));
}

}  // namespace

void ExplainPlacement(Survey& survey, const placement::Config& config, Explanation& why) {
  why.notes = survey.notes;
  CountReservations(survey, why);
  why.quotas = QuotasOf(survey, why.pod);
  const std::vector<placement::Verdict> verdicts =
      survey.cluster.Filter(ReadRequest(why.pod, config), survey.nodes);
  std::vector<std::string> fitting;
  for (size_t i = 0; i < verdicts.size(); ++i) {
    const auto& node = why.nodes.emplace_back(Judge(survey, survey.nodes[i], why.pod, verdicts[i]));
    if (node.open && node.cards_fit) fitting.push_back(node.name);
  }
  FindRemedies(survey, config, why);
  std::ranges::sort(why.nodes, {}, [](const Explanation::Node& node) {
    return std::pair(Distance(node), std::string_view(node.name));
  });

  why.state = fitting.empty() ? "waiting" : "fits";
  if (!fitting.empty()) {
    why.options.clear();
    why.summary = "fits the cards of " + Some(fitting) +
                  " now. If it still waits, the cause is another, such as CPU or a volume";
  } else if (!why.reserved_on.empty()) {
    why.state = "preempting";
    why.summary = "waits for the pods that were evicted for it to end. Room is kept for it on " +
                  why.reserved_on;
  } else if (why.nodes.empty()) {
    why.summary = "waits: no node has registered a card";
  } else if (why.nodes.size() == 1) {
    why.summary = "waits: the only node with GPUs cannot take it";
  } else {
    why.summary =
        "waits: none of the " + std::to_string(why.nodes.size()) + " nodes with GPUs can take it";
  }
}

}  // namespace aliquot::kubectl
