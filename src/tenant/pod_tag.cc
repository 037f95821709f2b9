#include "tenant/pod_tag.h"

#include <cerrno>

namespace aliquot::tenant {
namespace {

constexpr std::string_view kFirstLine = "aliquot-pod 1";

}  // namespace

TenantName TenantNameOf(std::string_view pod_uid, std::string_view container) {
  return TenantName::Format("pod-%016lx", Hash(Path(pod_uid).Append("/").Append(container).view()));
}

PodTagText FormatPodTag(const PodTag& tag) {
  return PodTagText(kFirstLine)
      .AppendFormat("\nnamespace %s\npod %s\nuid %s\ncontainer %s\ninit %s\n",
                    tag.name_space.c_str(), tag.pod.c_str(), tag.uid.c_str(), tag.container.c_str(),
                    tag.init ? "yes" : "no");
}

Status ReadPodTag(const Folder& folder, PodTag& tag) {
  const Path file = folder.pod_tag();
  if (!folder.BelongsToPod()) {
    errno = ENOENT;
    return Status::SystemError("cannot read %s", file.c_str());
  }
  char buffer[sizeof(PodTagText)];
  std::string_view text;
  ALIQUOT_RETURN_IF_ERROR(ReadFile(file, buffer, text));
  if (TakeLine(text) != kFirstLine || text.find('\0') != std::string_view::npos) {
    return Status::Error("%s is damaged, or of another version", file.c_str());
  }
  tag = {};
  bool whole = false;
  while (!text.empty()) {
    std::string_view value = TakeLine(text);
    const std::string_view key = TakeUntil(value, ' ');
    if (key == "namespace") tag.name_space = PodTag::Name(value);
    if (key == "pod") tag.pod = PodTag::Name(value);
    if (key == "uid") tag.uid = PodTag::Name(value);
    if (key == "container") tag.container = PodTag::Name(value);
    if (key == "init") {
      tag.init = value == "yes";
      whole = tag.init || value == "no";
    }
  }
  for (const PodTag::Name* name : {&tag.name_space, &tag.pod, &tag.uid, &tag.container}) {
    whole &= !name->empty() && !name->truncated();
  }
  return whole ? Status() : Status::Error("%s is incomplete", file.c_str());
}

}  // namespace aliquot::tenant
