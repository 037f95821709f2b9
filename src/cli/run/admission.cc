#include "cli/run/admission.h"

#include <cerrno>

#include "cli/error.h"
#include "cli/run/selection.h"
#include "cli/run/survey.h"
#include "cli/tenants.h"
#include "parking/standing.h"
#include "tenant/environment.h"

namespace aliquot::cli {
namespace {

constexpr Nanos kQueuePollPeriod = 100 * kMillisecond;

// A folder that is neither live nor removable for this long is not just on its way out.
constexpr Nanos kNamePatience = kSecond;

constexpr Nanos kWardenPatience = 500 * kMillisecond;

// An idle warden does not look, and its tenant may meanwhile have become impossible to park.
void HaveWardensLook(const Path& runtime, const HeldSignals& signals) {
  std::vector<Tenant> tenants = ListTenants(runtime);
  std::erase_if(tenants,
                [](const Tenant& each) { return !each.grant.swappable || each.grant.parked; });
  const Nanos asked = Now();
  for (const Tenant& tenant : tenants) parking::Ring(tenant.folder);
  const auto is_behind = [&](const Tenant& tenant) {
    const auto standing = parking::ReadStanding(tenant.folder);
    return standing && standing->whereabouts == parking::Whereabouts::kResident &&
           standing->looked_at < asked;
  };
  while (Now() - asked < kWardenPatience && std::ranges::any_of(tenants, is_behind)) {
    signals.Sleep(2 * kMillisecond);
  }
}

class Admission {
 public:
  Admission(Machine& machine, const std::optional<Outer>& outer, const Application& application)
      : machine_(machine),
        outer_(outer),
        application_(application),
        name_(application.name),
        request_{application.memory, application.compute.value_or(0), {}} {}

  Membership Run(const HeldSignals& signals) {
    Check(tenant::PrepareRuntimeDirectory(machine_.runtime()));
    tenant::RemoveStaleTenants(machine_.runtime());
    RemoveUnusedSimulations(machine_.runtime());
    const CardList listed = machine_.ListCards();
    for (const std::string& failure : listed.failures) Say(failure);
    if (listed.cards.empty()) throw Error("the NVIDIA driver shows no card");
    if (application_.cards) {
      request_.cards = CardsNamed(machine_, application_.cards_source, *application_.cards);
    }
    if (auto joined = TryToJoin()) return std::move(*joined);

    if (outer_ && outer_->depth() >= kMaxNesting) {
      throw Error("tenants nest at most " + std::to_string(kMaxNesting) + " deep");
    }
    if (!application_.cards && getenv("CUDA_VISIBLE_DEVICES") != nullptr) {
      request_.cards = VisibleCards(machine_, outer_.has_value());
    }
    if (!outer_) HaveWardensLook(machine_.runtime(), signals);
    for (;;) {
      if (auto admitted = Attempt()) return std::move(*admitted);
      // Two runs that backed off from each other must not meet again.
      const auto jitter = static_cast<Nanos>(Hash(tenant::RandomName().view()) % 20);
      signals.Sleep((ticket_ ? kQueuePollPeriod : 0) + jitter * kMillisecond);
      if (ticket_) ticket_->Renew();
    }
  }

 private:
  std::optional<Membership> Attempt() {
    if (auto joined = TryToJoin()) return joined;
    // A long queue must not keep the lock busy.
    if (ticket_ && Choose(request_, Rooms()).empty()) return std::nullopt;
    std::string news;
    {
      const AdmissionLock lock(machine_.runtime());
      if (auto joined = TryToJoin()) return joined;
      const std::vector<CardRoom> rooms = Rooms();
      const std::vector<CardGrant> candidates = Candidates(request_, rooms);
      if (const auto cards = Choose(request_, rooms); !cards.empty()) return TryToCreate(cards);
      if (ticket_) return std::nullopt;
      news = DescribeShortage(request_, rooms);
      if (!application_.wait) throw Error("no room for " + news + "\nAdd --wait to queue for it.");
      ticket_.emplace(machine_.runtime(), MakeGrant(candidates));
    }
    Say("waiting for " + news);
    return std::nullopt;
  }

  std::vector<CardRoom> Rooms() const {
    const Ticket* own = ticket_ ? &*ticket_ : nullptr;
    std::vector<CardRoom> rooms = Survey(machine_, outer_, WaitersAhead(machine_.runtime(), own));
    if (!rooms.empty()) return rooms;
    throw Error(outer_ ? "the driver shows none of the outer tenant's cards"
                       : "there is no whole card: Aliquot does not slice MIG devices");
  }

  Grant MakeGrant(const std::vector<CardGrant>& cards) const {
    tenant::EnvironmentLimits defaults;
    Check(tenant::ReadEnvironmentLimits(defaults));
    Grant grant;
    grant.name = TenantName(name_);
    for (const CardGrant& card : cards) Check(grant.AddCard(card));
    grant.policy = application_.borrow ? Policy::kBorrow : defaults.policy.value_or(Policy::kForce);
    const int inherited = outer_ ? outer_->grant.priority : kDefaultPriority;
    grant.priority = application_.priority.value_or(defaults.priority.value_or(inherited));
    grant.swappable = application_.swappable;
    if (outer_) grant.within = outer_->grant.name;
    return grant;
  }

  std::optional<Membership> TryToCreate(const std::vector<CardGrant>& cards) {
    GrantPaths paths;
    paths.runtime = machine_.runtime();
    if (outer_) paths.outer = outer_->reference;
    paths.use_broker = application_.use_broker;
    const tenant::Folder folder(machine_.runtime(), name_);
    tenant::Mapping lock;
    folder.RemoveIfStale();
    const Status status = folder.Create(MakeGrant(cards), &paths, lock);
    if (status.error_number() == EEXIST) {
      OnNameTaken(folder);
      return std::nullopt;
    }
    Check(status);
    Membership membership(folder, std::move(lock));

    // This, and not the lock, is the guarantee: of two runs, the later to look sees the other.
    Request granted = request_;
    granted.cards.clear();
    for (const CardGrant& card : cards) granted.cards.push_back(card.uuid);
    if (Choose(granted, Survey(machine_, outer_, {}, name_)).empty()) return std::nullopt;
    ticket_.reset();
    return membership;
  }

  void OnNameTaken(const tenant::Folder& folder) {
    if (!application_.may_join) {
      name_ = application_.name + "-" + std::string(tenant::RandomName().view().substr(0, 4));
    } else if (!name_taken_since_) {
      name_taken_since_ = Now();
    } else if (Now() - *name_taken_since_ > kNamePatience) {
      throw Error("the name " + name_ + " is taken by " + folder.path().c_str() +
                  ", which is no live tenant and which you cannot remove. Choose another name.");
    }
  }

  std::optional<Membership> TryToJoin() {
    if (!application_.may_join) return std::nullopt;
    const tenant::Folder folder(machine_.runtime(), name_);
    tenant::Mapping lock;
    // The grant is read again once we are a member and the tenant can no longer be replaced.
    if (!FindTenant(machine_.runtime(), name_) || !folder.Enter(lock).ok()) return std::nullopt;
    Membership membership(folder, std::move(lock));
    const std::optional<Tenant> tenant = FindTenant(machine_.runtime(), name_);
    if (!tenant) return std::nullopt;
    RequireRightToJoin(*tenant);
    if (const char* option = DifferingOption(tenant->grant)) {
      throw Error("the tenant " + name_ + " is running with a different " + option +
                  ". Leave that out to join it as it is, or see aliquot ps and aliquot set.");
    }
    return membership;
  }

  void RequireRightToJoin(const Tenant& tenant) const {
    if (tenant.owner != geteuid()) {
      throw Error("the tenant " + name_ + " belongs to " + UserName(tenant.owner) +
                  ". Choose another name.");
    }
    if (tenant.grant.from_environment) {
      throw Error("the tenant " + name_ + " comes from HAMi's variables: set the same to join it");
    }
    if (outer_ && tenant.grant.name != outer_->grant.name &&
        tenant.grant.within != outer_->grant.name) {
      throw Error("joining " + name_ + " would leave " + outer_->grant.name.c_str() +
                  ", the tenant that this process is in");
    }
  }

  // Null if the options that were given agree with the grant.
  const char* DifferingOption(const Grant& grant) const {
    if (application_.borrow && grant.policy != Policy::kBorrow) return "policy than --borrow";
    if (application_.swappable && !grant.swappable) return "choice of --swappable";
    if (application_.priority.value_or(grant.priority) != grant.priority) return "--priority";
    if (application_.cards &&
        !std::ranges::equal(request_.cards, grant.cards(), {}, {}, &CardGrant::uuid)) {
      return "--gpu";
    }
    for (const CardGrant& card : grant.cards()) {
      if (application_.compute.value_or(card.compute) != card.compute) return "--compute";
    }
    if (!application_.memory) return nullptr;
    const std::vector<CardRoom> rooms = Survey(machine_, outer_, {});
    for (const CardGrant& card : grant.cards()) {
      const auto room = std::ranges::find(rooms, card.uuid, &CardRoom::uuid);
      const uint64_t whole = room != rooms.end() ? room->memory_bytes : 0;
      if (application_.memory->Of(whole) != card.memory_bytes) return "--memory";
    }
    return nullptr;
  }

  Machine& machine_;
  const std::optional<Outer>& outer_;
  const Application& application_;
  std::string name_;
  Request request_;
  std::optional<Ticket> ticket_;
  std::optional<Nanos> name_taken_since_;
};

}  // namespace

void Membership::Leave() {
  lock_ = {};
  folder_.RemoveIfStale();
}

Membership Admit(Machine& machine, const std::optional<Outer>& outer,
                 const Application& application, const HeldSignals& signals) {
  return Admission(machine, outer, application).Run(signals);
}

}  // namespace aliquot::cli
