#include "agent/plugin/rivals.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>

#include "tenant/files.h"

namespace aliquot::agent::plugin {
namespace {

constexpr std::string_view kDomain = "nvidia.com/";

// A plugin that was killed leaves its socket behind.
bool IsServed(const std::string& path) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const tenant::Fd probe(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  return connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ||
         errno == EAGAIN;
}

}  // namespace

std::string FindRival(const std::string& folder, const std::string& resource) {
  if (!resource.starts_with(kDomain)) return "";
  const std::string suffix = resource.substr(kDomain.size());
  std::string rival;
  tenant::ForEachEntry(Path(folder), [&](std::string_view name) {
    const bool offers_it =
        name == "nvidia-" + suffix + ".sock" || (suffix == "gpu" && name.starts_with("nvidiaGPU"));
    const std::string path = folder + "/" + std::string(name);
    if (offers_it && IsServed(path)) rival = path;
    return rival.empty();
  });
  return rival;
}

}  // namespace aliquot::agent::plugin
