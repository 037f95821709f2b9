#include "cli/run/outer.h"

#include <link.h>

#include "cli/error.h"
#include "cli/paths.h"
#include "program/environment.h"
#include "tenant/environment.h"
#include "tenant/folder.h"
#include "tenant/ledger.h"

namespace aliquot::cli {
namespace {

bool IsLibraryLoaded() {
  const auto is_ours = [](dl_phdr_info* object, size_t, void*) {
    return FileNameOf(object->dlpi_name) == "libaliquot.so" ? 1 : 0;
  };
  return dl_iterate_phdr(is_ours, nullptr) != 0;
}

// The library has cut our view of the cards down to these limits already, all but compute.
Grant EnvironmentGrant(Machine& machine, const tenant::EnvironmentLimits& limits) {
  Path file;
  tenant::Ledger ledger;
  Check(tenant::PrepareEnvironmentLedger(limits, file));
  Check(ledger.Open(file));
  Grant grant;
  // Such a tenant has a folder for each card and none while idle. Its ledger is what it is known
  // by.
  grant.name = TenantName::Format("env-%016lx", ledger.key());
  grant.priority = limits.priority.value_or(kDefaultPriority);
  for (const Card& card : machine.Cards()) {
    Check(grant.AddCard({card.uuid, card.total_bytes, limits.ForCard(card.index).compute}));
  }
  return grant;
}

}  // namespace

std::optional<Outer> FindOuter(Machine& machine) {
  Outer outer;
  if (const std::string named = Variable(tenant::kGrantVariable); !named.empty()) {
    outer.reference = tenant::Absolute(named);
  } else if (access(tenant::kFixedGrantPath, F_OK) == 0) {
    outer.reference = Path(tenant::kFixedGrantPath);
  } else {
    tenant::EnvironmentLimits limits;
    Check(tenant::ReadEnvironmentLimits(limits));
    if (!limits.any() || !IsLibraryLoaded()) return std::nullopt;
    return Outer{Path(kOuterEnvironment), EnvironmentGrant(machine, limits), {}, true};
  }

  // The bound also ends a chain that leads back to itself.
  for (Path next = outer.reference; !next.empty() && outer.depth() <= kMaxNesting;) {
    if (next.view() == kOuterEnvironment) {
      outer.from_environment = true;
      break;
    }
    GrantFile& link = outer.files.emplace_back();
    link.file = next;
    if (const Status status = tenant::ReadGrant(next, link.grant, &link.paths); !status.ok()) {
      throw Error(std::string("this process is in a tenant whose grant is unusable: ") +
                  status.message());
    }
    next = link.paths.outer;
  }
  if (outer.files.empty()) throw Error("ALIQUOT_GRANT does not name a grant");
  outer.grant = outer.files.front().grant;
  return outer;
}

}  // namespace aliquot::cli
