// What NVML shows of the cards, and whose processes are on them. Finding that out can take as
// long as the driver likes, so no scrape ever waits for it.
#pragma once

#include <map>

#include "agent/monitor/report.h"

namespace aliquot::agent::monitor {

struct CardSurvey {
  cards::CardUsage reading;
  uint64_t unmanaged_bytes = 0;
  std::map<std::string, Sighting> by_tenant;
};

struct Survey {
  Nanos taken_at = 0;                       // 0 if NVML did not answer.
  std::map<std::string, CardSurvey> cards;  // By UUID.
};

// Not thread-safe.
class Surveyor {
 public:
  explicit Surveyor(const Path& runtime) : runtime_(runtime) {}

  // Gives each process to its tenant. The cards must have been read between the two censuses.
  Survey Attribute(const cards::Usage& readings, const census::Census& before,
                   const census::Census& after);

 private:
  std::vector<census::SeenCard> WithFacts(const cards::Usage& readings) const;

  const Path runtime_;

  // Of the processes that matched a record last time. Reading /proc is most of a survey's cost.
  std::map<uint32_t, std::optional<census::ProcessFacts>> known_;
};

}  // namespace aliquot::agent::monitor
