// Puts together the tenants' files, their history and the last survey of the cards.
#pragma once

#include <mutex>

#include "agent/monitor/monitor.h"
#include "agent/monitor/survey.h"
#include "agent/monitor/tally.h"

namespace aliquot::agent::monitor {

class Observer {
 public:
  Observer(const MonitorOptions& options, const cards::Watcher& watcher);

  // Surveys the cards and starts a new window. Call it once a window, from one thread.
  void Sample();

  // From any thread. It never calls the driver.
  std::shared_ptr<const Report> Look();

 private:
  // These need the lock.
  void Refresh(Nanos mark_after);
  std::string DriverProblem(const cards::Snapshot& snapshot) const;
  TenantReport Describe(census::TenantUse tenant, Report& report);

  const std::string node_;
  const Path runtime_;
  const Nanos window_;
  const cards::Watcher& watcher_;
  Surveyor surveyor_;

  std::mutex mutex_;
  std::shared_ptr<const census::Census> census_ = std::make_shared<census::Census>();
  std::shared_ptr<const Report> report_;  // Null once it is known to be out of date.
  Survey survey_;
  Tally tally_;
};

}  // namespace aliquot::agent::monitor
