#include "agent/plugin/registration.h"

#include <fmt/core.h>
#include <sys/inotify.h>

#include "agent/plugin/replicas.h"
#include "agent/plugin/rivals.h"

namespace aliquot::agent::plugin {
namespace {

// The kubelet knows plugins only by their resource, so when it learns late that one has gone, it
// drops the one that has registered since.
constexpr Nanos kSettlingTime = kSecond;

// How long a kubelet that has accepted the plugin has to ask for its devices.
constexpr Nanos kWatchPatience = 5 * kSecond;

tenant::FileId IdOf(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 ? tenant::FileId::Of(status) : tenant::FileId();
}

std::string EndpointFor(const std::string& resource) {
  return "aliquot-" + resource.substr(resource.find('/') + 1) + ".sock";
}

}  // namespace

Registration::Registration(const Options& options, std::string resource, kubelet::Handlers handlers)
    : options_(options),
      resource_(std::move(resource)),
      handlers_(std::move(handlers)),
      paths_(options.kubelet_dir, options.kubelet_socket),
      endpoint_(EndpointFor(resource_)),
      new_files_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {}

Registration::State Registration::Advance(const cards::Snapshot& cards) {
  // Without inotify, a kubelet that has restarted is only noticed later.
  inotify_add_watch(fd(), paths_.plugins.c_str(), IN_CREATE | IN_DELETE);
  for (char events[4096]; read(fd(), events, sizeof events) > 0;) {
  }
  Offer(cards);

  if (const std::string rival = FindRival(paths_.plugins, resource_); !rival.empty()) {
    displaced_ = true;
    return {fmt::format("another device plugin offers {} at {}; remove it from this node",
                        resource_, rival),
            true};
  }
  if (std::exchange(displaced_, false)) {
    server_.reset();
    not_before_ = Now() + kSettlingTime;
  }
  // A kubelet that starts removes every socket.
  if (server_ && !IsSocketOurs()) {
    server_.reset();
    not_before_ = 0;
  }

  if (!cards.ready()) return {"waiting for " + cards.waiting_for};
  if (replicas_.empty()) return {"the node has no card to offer"};
  if (server_ && server_->watched()) {
    not_before_ = std::min(not_before_, Now() + kSettlingTime);
    return {};
  }
  try {
    if (Now() >= not_before_) Register();
  } catch (const std::runtime_error& error) {
    return {error.what()};
  }
  return {"the kubelet has not accepted the plugin yet"};
}

bool Registration::IsSocketOurs() const {
  return IdOf(paths_.plugins + "/" + endpoint_) == socket_id_;
}

void Registration::Offer(const cards::Snapshot& cards) {
  if (offered_cards_ == cards.cards) return;
  offered_cards_ = cards.cards;
  replicas_ = ListReplicas(cards, options_.settings.numa_hints);
  if (server_) server_->Offer(replicas_);
}

void Registration::Register() {
  if (access(paths_.registration.c_str(), F_OK) != 0) {
    throw std::runtime_error("no kubelet answers at " + paths_.registration);
  }
  if (!server_) {
    const std::string socket = paths_.plugins + "/" + endpoint_;
    server_.emplace(socket, handlers_, replicas_);
    socket_id_ = IdOf(socket);
  }
  kubelet::Register(paths_, endpoint_, resource_);
  not_before_ = Now() + kWatchPatience;
}

}  // namespace aliquot::agent::plugin
