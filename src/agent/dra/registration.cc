#include "agent/dra/registration.h"

#include <unistd.h>

#include "agent/dra/names.h"

namespace aliquot::agent::dra {

Registration::Registration(const std::string& kubelet_dir, kubelet::DraHandlers handlers)
    : folder_(kubelet_dir + "/plugins_registry"),
      socket_(folder_ + "/aliquot.sock"),
      handlers_(std::move(handlers)) {}

std::string Registration::Advance() {
  if (server_ && access(socket_.c_str(), F_OK) == 0) return server_->problem();
  server_.reset();
  if (access(folder_.c_str(), F_OK) != 0) return "no kubelet has made " + folder_;
  try {
    return server_.emplace(socket_, kDriver, handlers_).problem();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

}  // namespace aliquot::agent::dra
