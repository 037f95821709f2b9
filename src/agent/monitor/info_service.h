// HAMi's NodeVGPUInfo gRPC service (noderpc.proto).
#pragma once

#include "agent/monitor/observer.h"

namespace aliquot::agent::monitor {

class InfoService {
 public:
  // `observer` must outlive it.
  explicit InfoService(Observer& observer);
  ~InfoService();

  // Serves from now on, at unix:PATH or HOST:PORT. Call it once.
  Status Listen(const std::string& address);

 private:
  class Server;
  std::unique_ptr<Server> server_;
};

}  // namespace aliquot::agent::monitor
