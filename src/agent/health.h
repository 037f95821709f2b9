#pragma once

#include <functional>
#include <optional>

#include "agent/component.h"
#include "http/server.h"

namespace aliquot::agent {

// Serves /healthz, which answers while the agent runs, and /readyz.
class Health final : public Component {
 public:
  // `problem` says why the agent is not ready, or nothing. It is called on other threads.
  Health(std::string address, std::function<std::string()> problem);

  Status Start() override;
  Status Run(const StopSignal& stop) override;

 private:
  std::string address_;
  std::function<std::string()> problem_;
  std::optional<http::Server> server_;
};

}  // namespace aliquot::agent
