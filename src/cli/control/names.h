// Which tenants a user means by a name.
#pragma once

#include <string>
#include <vector>

#include "cli/error.h"
#include "core/text.h"

namespace aliquot::cli::control {

// The tenant of that name, or else the containers that POD, NAMESPACE/POD or
// NAMESPACE/POD/CONTAINER stands for. Throws an Error if there is none, or POD is in two
// namespaces.
std::vector<std::string> ResolveTenants(const Path& runtime, std::string_view wanted);

// The names by which the running tenants can be meant, for a shell to offer.
std::vector<std::string> TenantNames(const Path& runtime);

// Lists the tenants that there are.
Error NoSuchTenant(const Path& runtime, std::string_view wanted);

}  // namespace aliquot::cli::control
