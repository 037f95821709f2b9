// The one thread that calls NVML. A call into a sick driver can block for ever, so no other thread
// waits for this one without a limit, and it touches nothing that it does not own.
#pragma once

#include <thread>

#include "agent/cards/driver_job.h"
#include "agent/cards/survey.h"
#include "agent/cards/usage.h"
#include "agent/cards/xid_listener.h"
#include "agent/settings/settings.h"
#include "core/clock.h"

namespace aliquot::agent::cards {

struct DriverThreadOptions {
  DriverPlaces places;
  settings::Discovery discovery = settings::Discovery::kAuto;
  bool wiring = false;
  bool xids = true;
  Nanos retry_period = 0;
  Nanos probe_period = 0;
};

// What has happened since the last news was taken.
struct DriverNews {
  std::optional<std::string> waiting_for;  // Empty text once the driver is in use.
  std::optional<Survey> survey;
  std::vector<Xid> xids;
  Nanos busy_for = 0;  // How long the calls in progress have taken.
};

// All members may be called from any thread.
class DriverThread {
 public:
  DriverThread(DriverThreadOptions options, const std::string& let_go_for);

  // Leaves the thread behind if it is stuck.
  ~DriverThread();

  // Waits for news, for Interrupt, or for `patience` to pass.
  DriverNews TakeNews(Nanos patience);
  void Interrupt();

  void LetGo(const std::string& reason);
  std::optional<Usage> Measure(Nanos patience);
  void Post(std::weak_ptr<DriverJob> job);

 private:
  struct Shared;
  class Worker;

  std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace aliquot::agent::cards
