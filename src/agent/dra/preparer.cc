#include "agent/dra/preparer.h"

#include <fmt/core.h>

#include "agent/dra/admission.h"
#include "agent/dra/names.h"
#include "agent/log.h"
#include "agent/plugin/additions.h"
#include "agent/plugin/pod_processes.h"
#include "core/crash_point.h"

namespace aliquot::agent::dra {
namespace {

// The kubelet waits 45 s for an answer, which takes a few of these.
constexpr auto kCallTimeout = std::chrono::seconds(10);

// It becomes part of files' names.
void RequireUid(const std::string& uid) {
  if (!IsValidTenantName(uid)) throw std::runtime_error(placement::Quoted(uid) + " is no UID");
}

constexpr Nanos kLongestPauseBetweenLists = 30 * kSecond;

std::string Describe(const store::Claim& claim) {
  return placement::Join(claim.shares, ", ", [](const store::Share& share) {
    if (share.admin) return "admin access to " + share.device;
    return fmt::format("{} MiB and {}% of {}", share.memory_mib, share.compute, share.device);
  });
}

bool IsUnused(const store::Claim& claim, const std::vector<ClaimPod>& pods) {
  return std::ranges::none_of(
      pods, [&](const ClaimPod& pod) { return pod.Has(claim.name_space, claim.name); });
}

// The UIDs of the claims that none of `pods` has. Whose an unreadable one is, nobody can tell.
std::set<std::string> UnusedClaims(const store::Store::Contents& contents,
                                   const std::vector<ClaimPod>& pods) {
  std::set<std::string> unused;
  if (pods.empty()) unused = contents.unreadable_claims;
  for (const store::Claim& claim : contents.claims) {
    if (IsUnused(claim, pods)) unused.insert(claim.uid);
  }
  return unused;
}

// A pod that was deleted by force runs on until the kubelet has stopped it.
bool Lingers(const store::Claim& claim) {
  std::set<std::string> uids;
  for (const store::Claim::Tenant& tenant : claim.tenants) uids.insert(tenant.record.uid);
  return !plugin::PodsWithProcesses(uids).empty();
}

}  // namespace

Preparer::Preparer(const plugin::Node& node, Options options, ClaimPods& pods, store::Store& store,
                   const store::Library& library, std::stop_token stop)
    : node_(node),
      options_(std::move(options)),
      pods_(pods),
      store_(store),
      library_(library),
      specs_(node, library, options_.spec_dir),
      call_{.timeout = kCallTimeout, .stop = std::move(stop)} {}

std::vector<kubelet::PreparedDevice> Preparer::Prepare(const kubelet::ClaimId& id) {
  RequireUid(id.uid);
  const std::lock_guard lock(mutex_);
  const kube::Value object =
      node_.client.Get(kube::api::Path(kClaims, id.name_space) / id.name, call_);
  if (kube::Field(object)["metadata"]["uid"].Text() != id.uid) {
    throw std::runtime_error("another claim has taken its name");
  }
  store::Claim claim = {id.name_space, id.name, id.uid, SharesOf(object, node_.options.node_name)};

  const store::Store::Contents contents = store_.Read();
  const auto kept = std::ranges::find(contents.claims, id.uid, &store::Claim::uid);
  const bool is_new = kept == contents.claims.end() || kept->shares != claim.shares;
  if (is_new) {
    refused_[id.uid] = claim;
    claim = Admit(std::move(claim), object);
  } else {
    claim = *kept;
  }

  const auto devices =
      specs_.DevicesOf(claim, plugin::CdiOfferOf(*node_.cards.snapshot(), contents.records));
  library_.Restore(contents.Libraries());
  store_.PutClaim(claim);
  pods_.NoteStored(store_.Read());
  refused_.erase(id.uid);
  CrashPoint("claim-stored");
  specs_.Write(claim);
  if (is_new) Log("the claim " + claim.full_name() + " gets " + Describe(claim));
  return devices;
}

store::Claim Preparer::Admit(store::Claim claim, const kube::Value& object) {
  if (!options_.offers) {
    throw std::runtime_error("this node now offers its cards through the device plugin");
  }
  const auto cards = node_.cards.snapshot();
  if (!cards->ready()) throw std::runtime_error("the node is waiting for " + cards->waiting_for);
  const std::vector<ClaimPod> pods = pods_.List(call_);
  RemoveUnused(pods);
  for (const store::Claim& earlier : store_.Read().claims) {
    if (earlier.full_name() == claim.full_name()) static_cast<void>(Remove(earlier.uid));
  }
  if (!Remove(claim.uid)) throw std::runtime_error("a process still uses its earlier allocation");

  const store::Store::Contents contents = store_.Read();
  CheckRoom(claim, contents.claims, *cards, CardsToWithhold(*cards, contents.records, node_));
  const auto requests_of = [&](const std::string& name) {
    return OurRequests(node_.client.Get(kube::api::Path(kClaims, claim.name_space) / name, call_));
  };
  for (const Group& group : Divide(claim, pods, requests_of)) {
    claim.AddTenant(group.requests,
                    RecordOf(claim, object, group, *cards, node_.options, library_.file()));
  }
  return claim;
}

void Preparer::Unprepare(const kubelet::ClaimId& id) {
  RequireUid(id.uid);
  const std::lock_guard lock(mutex_);
  refused_.erase(id.uid);
  // Any neighbour can hold a tenant's folder, and must not keep its pod from ending by that.
  static_cast<void>(Remove(id.uid));
}

void Preparer::Tidy() {
  const std::lock_guard lock(mutex_);
  const auto watched = pods_.Watched();
  if (!watched) return;
  const store::Store::Contents contents = store_.Read();
  pods_.NoteStored(contents);
  for (const store::Claim& claim : contents.claims) {
    const store::Claim relabelled = Relabelled(claim, *watched);
    if (relabelled != claim) store_.PutClaim(relabelled);
  }
  const std::set<std::string> unused = UnusedClaims(contents, *watched);
  if (std::exchange(unused_, unused) != unused) unused_since_ = listed_at_ = Now();
  // One that a process keeps can stay for long, and is tried ever less often.
  const Nanos pause = std::min((listed_at_ - unused_since_) / 2, kLongestPauseBetweenLists);
  if (unused.empty() || Now() < listed_at_ + pause) return;
  listed_at_ = Now();
  RemoveUnused(pods_.List(call_));  // The watch may not have told of a new pod yet.
}

std::vector<store::Claim> Preparer::Allocated() {
  const std::lock_guard lock(mutex_);
  std::vector<store::Claim> claims = store_.Read().claims;
  for (const auto& [uid, claim] : refused_) claims.push_back(claim);
  return claims;
}

void Preparer::RestoreSpecs() {
  const std::lock_guard lock(mutex_);
  for (const store::Claim& claim : store_.Read().claims) {
    try {
      specs_.Write(claim);
    } catch (const std::runtime_error& error) {
      Log("cannot restore the claim " + claim.full_name() + ": " + error.what());
    }
  }
}

void Preparer::RemoveUnused(const std::vector<ClaimPod>& pods) {
  std::erase_if(refused_, [&](const auto& entry) { return IsUnused(entry.second, pods); });
  const store::Store::Contents contents = store_.Read();
  for (const std::string& uid : UnusedClaims(contents, pods)) {
    const auto claim = std::ranges::find(contents.claims, uid, &store::Claim::uid);
    if (claim == contents.claims.end() || !Lingers(*claim)) static_cast<void>(Remove(uid));
  }
}

bool Preparer::Remove(const std::string& uid) {
  specs_.Remove(uid);
  return store_.RemoveClaim(uid);
}

}  // namespace aliquot::agent::dra
