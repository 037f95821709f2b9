#include "placement/cluster.h"

#include "placement/fit.h"

namespace aliquot::placement {
namespace {

void EraseIfEmpty(std::unordered_map<std::string, QuotaBook>& map, const std::string& key) {
  const auto found = map.find(key);
  if (found != map.end() && found->second.empty()) map.erase(found);
}

}  // namespace

// The cluster as one request sees it: without the booking that the same pod already has.
class Cluster::Trial {
 public:
  Trial(const Cluster& cluster, const Request& request)
      : cluster_(cluster), fitter_(request, cluster.QuotaLeft(request)) {
    const Booking* earlier = cluster.FindBooking(request.uid);
    occupied_ = earlier != nullptr ? cluster.FindNode(earlier->node) : nullptr;
    if (occupied_ == nullptr) return;
    vacated_ = *occupied_;
    vacated_.Refund(Footprint(*earlier));
  }

  const NodeState& Node(const std::string& name) const { return Seen(cluster_.FindNode(name)); }

  // Visits the nodes in order.
  template <typename Visit>
  void ForEach(Names names, bool fitting, const Visit& visit) const {
    constexpr size_t kAhead = 4;  // A processor follows only so many loads at once.
    for (size_t first = 0; first < names.size(); first += NodeTable::kBatch) {
      const size_t count = std::min(NodeTable::kBatch, names.size() - first);
      const NodeTable::Batch found = cluster_.nodes_.FindAll(names.subspan(first, count));
      for (size_t next = 0; next < count + kAhead; ++next) {
        if (fitting && next < count) Seen(found[next]).Prefetch();
        if (next >= kAhead) visit(first + next - kAhead, Seen(found[next - kAhead]));
      }
    }
  }

  Fitter& fitter() { return fitter_; }

 private:
  const NodeState& Seen(const NodeState* node) const {
    if (node == nullptr) return unknown_;
    return node == occupied_ ? vacated_ : *node;
  }

  const Cluster& cluster_;
  Fitter fitter_;
  const NodeState* occupied_;
  NodeState vacated_;
  NodeState unknown_;
};

void Cluster::SetNode(const std::string& name, Inventory inventory) {
  nodes_.Enter(name).SetInventory(std::move(inventory));
  nodes_.DropIfEmpty(name);
}

void Cluster::SetQuota(Quota quota) {
  QuotaBook& book = namespaces_[quota.name_space];
  book.Set(std::move(quota));
}

void Cluster::RemoveQuota(const std::string& name_space, const std::string& name) {
  namespaces_[name_space].Remove(name);
  EraseIfEmpty(namespaces_, name_space);
}

void Cluster::Book(Booking booking) {
  Release(booking.uid);
  const Footprint footprint(booking);
  nodes_.Enter(booking.node).Charge(footprint);
  namespaces_[booking.name_space].Charge(booking.traits, Total(footprint.charges));
  Booking& kept = bookings_[booking.uid];
  kept = std::move(booking);
}

void Cluster::Release(const std::string& uid) {
  const auto found = bookings_.find(uid);
  if (found == bookings_.end()) return;
  const Booking& booking = found->second;
  const Footprint footprint(booking);
  nodes_.Enter(booking.node).Refund(footprint);
  namespaces_[booking.name_space].Refund(booking.traits, Total(footprint.charges));
  nodes_.DropIfEmpty(booking.node);
  EraseIfEmpty(namespaces_, booking.name_space);
  bookings_.erase(found);
}

std::vector<Verdict> Cluster::Filter(const Request& request, Names nodes) const {
  Trial trial(*this, request);
  std::vector<Verdict> verdicts;
  verdicts.reserve(nodes.size());
  trial.ForEach(nodes, /*fitting=*/true, [&](size_t, const NodeState& node) {
    verdicts.push_back(trial.fitter().Judge(node));
  });
  return verdicts;
}

std::vector<int> Cluster::Prioritize(const Request& request, Names nodes) const {
  std::vector<int> scores(nodes.size());
  if (!request.WantsCards()) return scores;
  Trial trial(*this, request);
  std::vector<std::pair<size_t, double>> merits;
  merits.reserve(nodes.size());
  double least = std::numeric_limits<double>::max();
  double most = std::numeric_limits<double>::lowest();
  trial.ForEach(nodes, /*fitting=*/false, [&](size_t position, const NodeState& node) {
    if (node.cards().empty()) return;
    const double merit = trial.fitter().Merit(node);
    merits.emplace_back(position, merit);
    least = std::min(least, merit);
    most = std::max(most, merit);
  });
  for (const auto& [position, merit] : merits) {
    scores[position] =
        merit == most ? kMaxScore
                      : std::min(static_cast<int>((merit - least) / (most - least) * kMaxScore),
                                 kMaxScore - 1);
  }
  return scores;
}

const std::string* Cluster::Choose(const Request& request, Names nodes) const {
  Trial trial(*this, request);
  const std::string* best = nullptr;
  double best_merit = 0;
  for (const std::string& name : nodes) {
    const NodeState& node = trial.Node(name);
    const double merit = trial.fitter().Merit(node);
    if ((best != nullptr && merit <= best_merit) || !trial.fitter().Judge(node).fits()) continue;
    best = &name;
    best_merit = merit;
  }
  return best;
}

Verdict Cluster::Commit(const Request& request, const std::string& node) {
  Trial trial(*this, request);
  Booking booking = request.BookingOn(node);
  const Verdict verdict = trial.fitter().Assign(trial.Node(node), booking.containers);
  if (verdict.fits()) Book(std::move(booking));
  return verdict;
}

Allowance Cluster::QuotaLeft(const std::string& uid, const std::string& name_space,
                             const PodTraits& traits) const {
  const auto found = namespaces_.find(name_space);
  if (found == namespaces_.end()) return {};
  const Booking* earlier = FindBooking(uid);
  if (earlier == nullptr || earlier->name_space != name_space) {
    return found->second.Left(traits);
  }
  QuotaBook book = found->second;
  book.Refund(earlier->traits, Total(ChargesOf(*earlier)));
  return book.Left(traits);
}

const Booking* Cluster::FindBooking(const std::string& uid) const {
  const auto found = bookings_.find(uid);
  return found == bookings_.end() ? nullptr : &found->second;
}

}  // namespace aliquot::placement
