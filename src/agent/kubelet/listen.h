#pragma once

#include <grpcpp/server_builder.h>
#include <sys/un.h>
#include <unistd.h>

namespace aliquot::agent::kubelet {

// For the answers of calls that are running at the end. The calls themselves are always waited for.
inline constexpr auto kClosingGrace = std::chrono::seconds(5);

// Replaces whatever is at `socket`. Throws std::runtime_error.
inline std::unique_ptr<grpc::Server> Listen(const std::string& socket,
                                            grpc::ServerBuilder& builder) {
  if (socket.size() >= sizeof(sockaddr_un::sun_path)) {
    throw std::runtime_error(socket + " is too long for the name of a socket");
  }
  unlink(socket.c_str());
  auto server =
      builder.AddListeningPort("unix:" + socket, grpc::InsecureServerCredentials()).BuildAndStart();
  if (server == nullptr) throw std::runtime_error("cannot listen on " + socket);
  return server;
}

}  // namespace aliquot::agent::kubelet
