#include "census/census.h"

#include <fmt/core.h>

namespace aliquot::census {
namespace {

std::string ReadPublicGrant(const tenant::Folder& folder, std::string_view name, Grant& grant) {
  const Status read = tenant::ReadGrant(folder.public_grant(), grant, nullptr);
  if (read.ok() && grant.name.view() == name) return {};
  grant = {};
  return read.ok() ? "its grant names another tenant" : read.message();
}

std::optional<SeenTenant> Look(const Path& runtime, std::string_view name) {
  const tenant::Folder folder(runtime, name);
  struct stat status {};
  if (!IsValidTenantName(name) || !IsRealFolder(folder.path(), status)) return std::nullopt;
  SeenTenant seen;
  seen.name = name;
  seen.owner = status.st_uid;
  // Before the members, so that a folder which goes meanwhile is not taken for a damaged one.
  seen.damage = ReadPublicGrant(folder, name, seen.grant);
  if (const Status read = ReadPodTag(folder, seen.pod.emplace()); !read.ok()) {
    seen.pod.reset();
    seen.unreadable_pod = read.error_number() != ENOENT;
    if (!folder.HasMembers()) return std::nullopt;
  }
  // A new tenant may have taken the name meanwhile.
  if (!seen.damage.empty()) seen.damage = ReadPublicGrant(folder, name, seen.grant);
  return seen;
}

// Adds the tenant and those around it, without records. Null if it has no members.
SeenTenant* AddTenant(Census& census, const Path& runtime, std::string_view name,
                      size_t depth = 1) {
  if (const auto known = census.tenants.find(name); known != census.tenants.end()) {
    return &known->second;
  }
  std::optional<SeenTenant> seen = Look(runtime, name);
  if (!seen) return nullptr;
  SeenTenant& added = census.tenants.emplace(name, std::move(*seen)).first->second;
  added.within = added.grant.within.view();
  if (depth < kMaxNesting) AddTenant(census, runtime, added.within, depth + 1);
  return &added;
}

// Gives the record to each tenant from its process's innermost one out to `outermost`.
void AddRecord(Census& census, const Path& runtime, SeenTenant& outermost, const SeenRecord& seen) {
  outermost.records.push_back(seen);
  const SeenTenant* inner = AddTenant(census, runtime, seen.record.inner_name.data());
  if (inner == nullptr) return;
  const std::vector<const SeenTenant*> chain = census.Chain(*inner);
  auto end = std::ranges::find(chain, &outermost);
  if (end == chain.end()) {
    // HAMi's variables make one folder for each card, so a grant nested in them names their ledger.
    const auto by_ledger = TenantName::Format("env-%016lx", seen.record.tenant_key);
    end = std::ranges::find(chain, by_ledger, [](const auto* link) { return link->grant.within; });
    if (end == chain.end() || !outermost.grant.from_environment) return;
    SeenTenant& top = census.tenants.at((*end++)->name);
    if (top.owner != seen.writer && top.owner != 0) return;
    top.within = outermost.name;
  }
  for (auto link = chain.begin(); link != end; ++link) {
    census.tenants.at((*link)->name).records.push_back(seen);
  }
}

// Only the agent can put a link in a pod's folder, so what its paths lead to can be trusted.
void AddPodAgain(Census& census, const Path& runtime, const SeenTenant& earlier) {
  const tenant::Folder folder(runtime, earlier.name);
  Watches watches = earlier.watches;
  const bool new_grant = watches.grant.Changed(folder.public_grant());
  if (watches.tag.Changed(folder.pod_tag()) || new_grant) {
    SeenTenant* seen = AddTenant(census, runtime, earlier.name);
    if (seen != nullptr) seen->watches = std::move(watches);
    return;
  }
  SeenTenant& seen = census.tenants.emplace(earlier.name, earlier).first->second;
  seen.within.clear();
  seen.records.clear();
  seen.unreadable_records = 0;
}

std::vector<std::string> ListBoard(const Path& board) {
  std::vector<std::string> names;
  struct stat status {};
  if (!IsRealFolder(board, status)) return names;
  size_t entries = 0;
  tenant::ForEachEntry(board, [&](std::string_view name) {
    if (!name.starts_with('.')) names.emplace_back(name);  // The others are still being made.
    return ++entries < 2 * tenant::kMaxRecords;
  });
  return names;
}

// Unlike tenant::ForEachRecord, this counts what it cannot read.
void AddBoard(Census& census, const Path& runtime, SeenTenant& owner) {
  const Path board = tenant::Folder(runtime, owner.name).board();
  if (owner.grant.swappable) {
    owner.standing = parking::ReadStanding(tenant::Folder(runtime, owner.name));
  }
  std::vector<std::string>& names = owner.watches.live_files;
  if (!owner.pod || owner.watches.board.Changed(board)) names = ListBoard(board);
  std::erase_if(names, [&](const std::string& name) {
    struct stat status {};
    const tenant::Fd file = tenant::OpenRegular(tenant::Join(board, name), O_RDONLY, &status);
    if (!file.valid()) return false;  // That may pass, unlike a death.
    if (!tenant::IsAlive(file)) return true;
    if (const auto record = tenant::ReadRecord(file)) {
      AddRecord(census, runtime, owner,
                {{tenant::FileId::Of(status), name}, status.st_uid, *record});
    } else {
      ++owner.unreadable_records;
    }
    return false;
  });
}

void AddBoards(Census& census, const Path& runtime) {
  census.taken_at = Now();
  std::vector<SeenTenant*> tenants;
  tenants.reserve(census.tenants.size());
  for (auto& [name, seen] : census.tenants) tenants.push_back(&seen);
  for (SeenTenant* seen : tenants) AddBoard(census, runtime, *seen);
}

}  // namespace

bool IsRealFolder(const Path& path, struct stat& status) {
  return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

std::string SeenTenant::Label() const {
  if (!pod) return name;
  return fmt::format("{}/{}/{}", pod->name_space.view(), pod->pod.view(), pod->container.view());
}

const SeenTenant* Census::Find(std::string_view name) const {
  const auto found = tenants.find(name);
  return found == tenants.end() ? nullptr : &found->second;
}

std::vector<const SeenTenant*> Census::Chain(const SeenTenant& inner) const {
  std::vector<const SeenTenant*> chain;
  for (const SeenTenant* link = &inner;
       link != nullptr && chain.size() < kMaxNesting && std::ranges::count(chain, link) == 0;
       link = Find(link->within)) {
    chain.push_back(link);
  }
  return chain;
}

Census TakeCensus(const Path& runtime, const Census& earlier) {
  Census census;
  tenant::ForEachTenant(runtime, [&](std::string_view name) {
    const SeenTenant* known = census.Find(name) == nullptr ? earlier.Find(name) : nullptr;
    if (known != nullptr && known->pod && known->damage.empty() && known->grant.within.empty()) {
      AddPodAgain(census, runtime, *known);
    } else {
      AddTenant(census, runtime, name);
    }
  });
  AddBoards(census, runtime);
  return census;
}

Census TakeCensusAround(const Path& runtime, std::string_view name) {
  Census census;
  const SeenTenant* seen = AddTenant(census, runtime, name);
  // Only the records say which tenant of HAMi's variables is meant.
  if (seen != nullptr && !census.Chain(*seen).back()->within.empty()) {
    return TakeCensus(runtime);
  }
  AddBoards(census, runtime);
  return census;
}

}  // namespace aliquot::census
