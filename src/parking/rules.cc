#include "parking/rules.h"

#include <algorithm>
#include <tuple>

#include "core/size.h"

namespace aliquot::parking {
namespace {

// A tenant is busy for this long after a call.
constexpr Nanos kBusyTime = kSecond;

// A busy tenant stays this many times as long as it takes to move, so that most of the card's time
// goes to work.
constexpr Nanos kStayPerMove = 3;

// Each context takes a few MiB that are nobody's. That is no reason to park anyone.
constexpr uint64_t kTolerance = 128 * kMiB;

// For so long, a tenant that asks within its grant waits for one that is slow to come to rest.
constexpr Nanos kPatienceOfTheOwed = 120 * kSecond;

using Parties = std::array<const Party*, kMaxParties>;

bool IsBusy(const Party& party, Nanos now) { return now - party.last_active < kBusyTime; }

bool IsProtected(const Party& party, Nanos now) {
  const Nanos earned = IsBusy(party, now) ? kStayPerMove * party.move_time : 0;
  return party.whereabouts == Whereabouts::kResident &&
         now < party.arrived_at + std::max(party.min_residency, earned);
}

bool IsOwed(const Party& party) { return !party.swappable && party.granted != 0; }

bool MayLeaveFor(const Party& party, const Party& asker, Nanos now) {
  return party.mobility == Mobility::kMovable ||
         (party.mobility == Mobility::kSlow && IsOwed(asker) &&
          now - asker.wanted_since < kPatienceOfTheOwed);
}

// A tenant whose turn it is comes before those that wait for theirs. Otherwise one that loads a
// model would get a single allocation for each turn.
auto PlaceInLine(const Party& party, Nanos now) {
  const int rank = IsOwed(party) ? 0 : !party.swappable ? 1 : IsProtected(party, now) ? 2 : 3;
  return std::tuple(rank, party.wanted_since, party.key);
}

// Busy tenants are told apart by something that all observers agree on.
auto PlaceToLeave(const Party& party, Nanos now) {
  const bool busy = IsBusy(party, now);
  return std::tuple(party.mobility, busy, busy ? party.arrived_at : party.last_active, party.key);
}

template <typename Filter>
uint64_t HeldBySwappable(const Scene& scene, uint64_t except_key, Filter counts) {
  uint64_t bytes = 0;
  for (const Party& party : scene.parties()) {
    if (party.swappable && party.key != except_key && counts(party)) bytes += party.held;
  }
  return bytes;
}

// What swappable tenants share: the card, less all that others hold or were granted.
struct Commons {
  uint64_t size = 0;
  uint64_t used = 0;

  explicit Commons(const Scene& scene) {
    uint64_t fixed = 0;
    uint64_t unused_grants = 0;
    uint64_t landed = 0;
    for (const Party& party : scene.parties()) {
      fixed += party.swappable ? 0 : std::max(party.granted, party.held);
      unused_grants += party.swappable ? 0 : Excess(party.granted, party.held);
      landed += party.swappable ? party.held : 0;
      used += party.swappable ? party.held + party.taking : 0;
    }
    // The first is blind to strangers, and the second to memory that is being freed.
    size = std::min(Excess(scene.total, fixed), Excess(scene.free + landed, unused_grants));
  }
};

// Takes the wants in their order. Each that has hope keeps its bytes from those behind it.
class Line {
 public:
  explicit Line(const Scene& scene) : scene_(scene), commons_(scene) {
    for (const Party& party : scene.parties()) {
      if (party.wanted != 0) waiting_[count_++] = &party;
      in_flux_ |= party.whereabouts == Whereabouts::kLeaving ||
                  party.whereabouts == Whereabouts::kReturning;
    }
    std::ranges::sort(waiting(), {}, [&](auto* party) { return PlaceInLine(*party, scene.now); });
  }

  std::span<const Party*> waiting() { return {waiting_.data(), count_}; }
  const Commons& commons() const { return commons_; }

  // While a tenant moves, the card's figures and the tenants' disagree.
  bool in_flux() const { return in_flux_; }

  // How much others must give up for the next in line, beyond what those ahead of it want.
  uint64_t Shortage(const Party& party) const { return Shortage(party, ahead_, ahead_in_commons_); }

  Ruling Serve(const Party& party) {
    const Ruling ruling = Judge(party);
    if (ruling.verdict == Verdict::kGo || ruling.verdict == Verdict::kWait) {
      ahead_ += party.wanted;
      ahead_in_commons_ += party.swappable ? party.wanted : 0;
    }
    return ruling;
  }

 private:
  uint64_t Free() const { return Excess(scene_.free, scene_.reserved); }

  // A tenant that is too large for the commons may go beyond them, but only alone.
  uint64_t Allowed(const Party& party) const {
    return std::max(commons_.size, party.held + party.taking + party.wanted);
  }

  uint64_t Shortage(const Party& party, uint64_t ahead, uint64_t ahead_in_commons) const {
    const uint64_t on_card = Excess(ahead + party.wanted + party.margin, Free());
    if (!party.swappable) return on_card;
    return std::max(on_card,
                    Excess(commons_.used + ahead_in_commons + party.wanted, Allowed(party)));
  }

  Ruling Judge(const Party& party) const {
    Ruling ruling = {.borrows = party.swappable && Allowed(party) > commons_.size + kTolerance};
    if (Shortage(party) == 0) {
      ruling.verdict = Verdict::kGo;
      ruling.spare =
          std::min(Excess(Free(), ahead_ + party.wanted),
                   Excess(commons_.size, commons_.used + ahead_in_commons_ + party.wanted));
      return ruling;
    }
    uint64_t under_way = 0;
    for (const Party& other : scene_.parties()) under_way += other.swappable ? other.taking : 0;
    const uint64_t alone = Excess(Shortage(party, 0, 0), under_way);
    const auto willing = [&](const Party& other) {
      return other.whereabouts != Whereabouts::kResident || MayLeaveFor(other, party, scene_.now);
    };
    const auto unattended = [&](const Party& other) {
      return !willing(other) && other.mobility == Mobility::kUnattended;
    };
    // What is reserved for a tenant that moves is at times on the card as well.
    const uint64_t to_be_had =
        HeldBySwappable(scene_, party.key, willing) + (in_flux_ ? scene_.reserved : 0);
    if (alone <= to_be_had) return ruling;
    ruling.verdict = alone <= to_be_had + HeldBySwappable(scene_, party.key, unattended)
                         ? Verdict::kWaitForWarden
                         : Verdict::kHopeless;
    return ruling;
  }

  const Scene& scene_;
  const Commons commons_;
  Parties waiting_ = {};
  size_t count_ = 0;
  bool in_flux_ = false;
  uint64_t ahead_ = 0;
  uint64_t ahead_in_commons_ = 0;
};

// Of the longest-idle tenants that free `bytes` together, the first that the others cannot do
// without. Null if there are not enough of them, unless `any_helps`.
template <typename Filter>
const Party* ChooseVictim(const Scene& scene, uint64_t bytes, bool any_helps, Filter may_leave) {
  Parties storage = {};
  size_t count = 0;
  for (const Party& party : scene.parties()) {
    if (party.swappable && party.whereabouts == Whereabouts::kResident && party.held != 0 &&
        may_leave(party)) {
      storage[count++] = &party;
    }
  }
  const std::span<const Party*> candidates(storage.data(), count);
  std::ranges::sort(candidates, {}, [&](auto* party) { return PlaceToLeave(*party, scene.now); });

  size_t taken = 0;
  uint64_t freed = 0;
  while (taken < count && freed < bytes) freed += candidates[taken++]->held;
  if (freed < bytes && !any_helps) return nullptr;
  const Party* first = nullptr;
  while (taken-- > 0) {
    if (freed - candidates[taken]->held >= bytes) {
      freed -= candidates[taken]->held;
    } else {
      first = candidates[taken];
    }
  }
  return first;
}

}  // namespace

Party* Scene::Find(uint64_t key) {
  const auto found = std::ranges::find(parties(), key, &Party::key);
  return found != parties().end() ? &*found : nullptr;
}

bool Scene::HasSwappable() const { return std::ranges::any_of(parties(), &Party::swappable); }

Ruling Decide(const Scene& scene, const Party& asker) {
  Line line(scene);
  for (const Party* party : line.waiting()) {
    if (party == &asker) break;
    line.Serve(*party);
  }
  return line.Serve(asker);
}

const Party* NextToPark(const Scene& scene, bool clear_grants) {
  Line line(scene);
  // One at a time, also because each checks the host's memory for itself.
  if (line.in_flux()) return nullptr;
  bool someone_goes = false;
  for (const Party* asker : line.waiting()) {
    const uint64_t shortage = line.Shortage(*asker);
    const Verdict verdict = line.Serve(*asker).verdict;
    someone_goes |= verdict == Verdict::kGo || asker->served;
    if (verdict != Verdict::kWait) continue;
    if (someone_goes) return nullptr;  // What it has taken by now might be counted twice.
    const Party* victim = ChooseVictim(scene, shortage, false, [&](const Party& party) {
      return &party != asker && MayLeaveFor(party, *asker, scene.now) &&
             (IsOwed(*asker) || !IsProtected(party, scene.now));
    });
    if (victim != nullptr) return victim;
    break;
  }
  const Commons& commons = line.commons();
  const uint64_t beyond = Excess(commons.used, commons.size + kTolerance);
  if (!clear_grants || beyond == 0 || someone_goes) return nullptr;
  return ChooseVictim(scene, beyond, true, [&](const Party& party) {
    // One that is larger than the commons would only come back.
    return party.mobility == Mobility::kMovable && party.held <= commons.size + kTolerance;
  });
}

uint64_t Parkable(const Scene& scene, uint64_t except_key) {
  return HeldBySwappable(scene, except_key,
                         [](const Party& party) { return party.mobility == Mobility::kMovable; });
}

}  // namespace aliquot::parking
