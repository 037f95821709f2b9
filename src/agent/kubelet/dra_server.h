// The socket on which the kubelet finds a DRA driver, and calls it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace aliquot::agent::kubelet {

struct ClaimId {
  std::string name_space;
  std::string name;
  std::string uid;
};

// A container that names the request, or the whole claim, gets the CDI devices.
struct PreparedDevice {
  std::string request;
  std::string pool;
  std::string name;
  std::vector<std::string> cdi_devices;
};

// Called on gRPC's threads. An exception's message becomes an event of the pod, and the kubelet
// tries again later.
struct DraHandlers {
  std::function<std::vector<PreparedDevice>(const ClaimId&)> prepare;
  std::function<void(const ClaimId&)> unprepare;

  // DraServer::problem() may have changed.
  std::function<void()> answered;
};

class DraServer {
 public:
  // Replaces whatever is at `socket`. Throws std::runtime_error if it cannot listen there.
  DraServer(const std::string& socket, std::string driver, DraHandlers handlers);

  // Lets running calls finish, and removes the socket.
  ~DraServer();

  // Empty once the kubelet has accepted the driver.
  std::string problem() const;

 private:
  class Services;
  std::unique_ptr<Services> services_;
};

}  // namespace aliquot::agent::kubelet
