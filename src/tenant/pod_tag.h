// Which pod's container a tenant is. The agent keeps that in the file NAME/pod, so that naming a
// tenant takes no API server.
#pragma once

#include "tenant/folder.h"

namespace aliquot::tenant {

struct PodTag {
  using Name = Text<256>;

  Name name_space;
  Name pod;
  Name uid;
  Name container;
  bool init = false;  // An init container that is no sidecar.

  bool operator==(const PodTag&) const = default;
};

using PodTagText = Text<2048>;

// "pod-" and 16 hex digits.
TenantName TenantNameOf(std::string_view pod_uid, std::string_view container);

PodTagText FormatPodTag(const PodTag& tag);

// Fails with error_number() ENOENT for a tenant that is no pod's, and for a tag that neither root
// nor this user wrote.
Status ReadPodTag(const Folder& folder, PodTag& tag);

}  // namespace aliquot::tenant
