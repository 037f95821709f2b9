// The machine's driver and cards, real or simulated. Nothing is loaded before it is asked for.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/simulation.h"
#include "core/uuid.h"
#include "driver/api.h"

namespace aliquot::cli {

// Inside a tenant, only the granted cards appear, and the sizes are those of the slice.
struct Card {
  unsigned index = 0;  // As nvidia-smi numbers it.
  Uuid uuid;
  std::string name;
  nvml::nvmlDevice_t handle = nullptr;
  uint64_t total_bytes = 0;  // What programs can have: without the driver's own reserve.
  uint64_t free_bytes = 0;
  bool has_mig = false;  // Split into MIG devices.
};

struct CardList {
  std::vector<Card> cards;
  std::vector<std::string> failures;  // A sentence for each card that does not answer.
};

struct CardProcess {
  unsigned pid = 0;
  uint64_t bytes = 0;  // 0 if the driver does not say.
};

class Machine {
 public:
  // `simulate` is the value of --simulate. With one, a line on stderr says that it is simulated.
  explicit Machine(const std::optional<std::string>& simulate);

  // True as well inside a simulated tenant, which passes its driver on.
  bool simulated() const;

  // Null without --simulate.
  Simulation* simulation() { return simulation_ ? &*simulation_ : nullptr; }

  const Path& runtime() const { return runtime_; }

  // Loaded and initialised on first use. They throw an Error if there is no driver.
  const driver::NvmlApi& nvml();
  const driver::CudaApi& cuda();

  // Lets go of the cards' device files. Handles from before are void.
  void CloseNvml();

  // These ask NVML afresh on each call. A card that is kept from this process is left out.
  CardList ListCards();
  std::vector<Card> Cards() { return ListCards().cards; }
  std::vector<CardProcess> Processes(const Card& card);

  // Throws an Error, "cannot `action`: the driver's reason", unless the result is success.
  void Require(cuda::CUresult result, const std::string& action) const;

 private:
  void* Open(const char* library) const;

  Path runtime_;
  std::optional<Simulation> simulation_;
  std::optional<driver::NvmlApi> nvml_;
  driver::CudaApi cuda_;
  bool cuda_ready_ = false;
  void* nvml_library_ = nullptr;
};

}  // namespace aliquot::cli
