#include "cli/simulation.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstdlib>

#include "cli/error.h"
#include "cli/paths.h"
#include "core/size.h"
#include "program/environment.h"
#include "sim/settings.h"
#include "tenant/folder.h"

namespace aliquot::cli {
namespace {

using tenant::Fd;
using tenant::LockMode;

constexpr std::string_view kStatePrefix = ".sim-";
constexpr Nanos kPatience = 2 * kSecond;

// The same for all ways to write the same cards.
std::string StateName(const std::string& cards) {
  const size_t times = cards.find_first_of("xX");
  const int64_t count = ParseInteger(Trim(std::string_view(cards).substr(0, times))).value_or(0);
  const uint64_t bytes = times == cards.npos ? 0 : ParseSize(cards.substr(times + 1)).value_or(0);
  if (count < 1 || count > static_cast<int64_t>(sim::kMaxCards) || bytes == 0) {
    throw Error("--simulate \"" + cards + "\": expected COUNTxSIZE, as in 2x24GiB, with 1 to " +
                std::to_string(sim::kMaxCards) + " cards");
  }
  return std::string(kStatePrefix) + std::to_string(count) + "x" + std::to_string(bytes);
}

void RemoveIfUnused(const Path& state) {
  const Fd file = tenant::OpenRegular(state, O_RDWR);
  if (file.valid() && SetLock(file, 0, LockMode::kExclusive) && IsStillAt(state, file)) {
    unlink(state.c_str());
  }
}

}  // namespace

Simulation::Simulation(const std::string& cards, const Path& runtime) {
  const Path shared = tenant::Join(runtime, StateName(cards));
  const std::string chosen = Variable(kSimulatorStateVariable);
  const Path state = chosen.empty() ? shared : tenant::Absolute(chosen);
  if (state == shared) {
    Check(tenant::PrepareRuntimeDirectory(runtime));
    state_ = shared;
    JoinState();
  }
  setenv(kSimulatedCardsVariable, cards.c_str(), 1);
  setenv(kSimulatorStateVariable, state.c_str(), 1);
}

Simulation::~Simulation() { Leave(); }

void Simulation::JoinAfterFork() {
  // The parent's mapping does not exist here, so it must not be destroyed.
  [[maybe_unused]] const tenant::Mapping* parents = use_.release();
  if (!state_.empty()) JoinState();
}

void Simulation::Leave() {
  use_.reset();
  if (!state_.empty()) RemoveIfUnused(state_);
}

// Another user of the file may be creating or removing it at this moment.
void Simulation::JoinState() {
  for (const Nanos deadline = Now() + kPatience; Now() < deadline; usleep(1000)) {
    const Fd file = tenant::CreateOrOpen(state_, 0666);
    if (!file.valid() || !SetLock(file, 0, LockMode::kShared) || !IsStillAt(state_, file)) continue;
    use_ = std::make_unique<tenant::Mapping>(file, 1, PROT_READ);
    if (use_->valid()) return;
  }
  throw Error::FromErrno(std::string("cannot use the simulator's state ") + state_.c_str());
}

void RemoveUnusedSimulations(const Path& runtime) {
  size_t entries = 0;
  tenant::ForEachEntry(runtime, [&](std::string_view name) {
    if (name.starts_with(kStatePrefix)) RemoveIfUnused(tenant::Join(runtime, name));
    return ++entries < tenant::kMaxTenants;
  });
}

}  // namespace aliquot::cli
