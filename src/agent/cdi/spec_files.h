// Keeps the node's specs true (docs/cdi.md). They outlast the agent, since a runtime reads them
// again whenever a container restarts.
#pragma once

#include <functional>
#include <mutex>

#include "agent/cdi/generate.h"
#include "core/clock.h"

namespace aliquot::agent::cdi {

// Replaces the file `name` in one step, unless it is right. True if it did. Throws
// std::runtime_error.
bool WriteSpec(const Spec& spec, const std::string& folder, const std::string& name);

// Thread-safe.
class SpecFiles {
 public:
  explicit SpecFiles(Options options) : options_(std::move(options)) {}

  // Looks at the host if the offer has changed or the last look is old. Returns nothing if the
  // specs are in place, else words that complete "waiting for". Call it about every second.
  // `current` is called under the lock, so that no older offer replaces that of NamesFor.
  std::string Maintain(const std::function<Offer()>& current);

  // Looks at the host now. Returns the qualified names for a container that is to get `devices`,
  // with the extras. Throws std::runtime_error.
  std::vector<std::string> NamesFor(const std::vector<std::string>& devices, const Offer& offer);

 private:
  void Refresh(const Offer& offer);
  void RefreshExtra(const Extra& extra);
  void Store(const Spec& spec) const;

  const Options options_;
  std::mutex mutex_;
  Offer offer_;
  Nanos next_look_ = 0;
  std::string problem_;
  Spec gpu_;
  std::map<std::string, bool> extras_;  // By kind: whether the host has it.
};

}  // namespace aliquot::agent::cdi
