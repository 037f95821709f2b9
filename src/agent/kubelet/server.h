// The socket on which the kubelet calls a device plugin.
#pragma once

#include <functional>
#include <memory>

#include "agent/kubelet/messages.h"

namespace aliquot::agent::kubelet {

// Called on gRPC's threads.
struct Handlers {
  // May be empty, which leaves the choice to the kubelet. An exception would fail the pod.
  std::function<DeviceIds(const Choice&)> prefer;

  // An exception fails the pod for good, and its message becomes the pod's.
  std::function<Additions(const DeviceIds&)> allocate;

  // Server::watched() has changed.
  std::function<void()> watch_changed;
};

class Server {
 public:
  // Replaces whatever is at `socket`. Throws std::runtime_error if it cannot listen there.
  Server(const std::string& socket, Handlers handlers, std::vector<Device> devices);

  // Lets running calls finish, and removes the socket.
  ~Server();

  // Tells the kubelet, if they differ from the last ones.
  void Offer(std::vector<Device> devices);

  // Whether the kubelet has been sent the devices, and still follows them.
  bool watched() const;

 private:
  class Service;
  std::unique_ptr<Service> service_;
};

}  // namespace aliquot::agent::kubelet
