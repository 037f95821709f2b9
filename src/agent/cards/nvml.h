// Finding, opening and closing NVIDIA's management library.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "driver/nvml_mig_functions.h"

namespace aliquot::agent::cards {

struct DriverPlaces {
  std::vector<std::string> roots;
  std::string only_library;  // If it is not empty, nothing else is tried.
  std::string system_root;
};

// What to try with dlopen: that library under each root, then its bare name.
std::vector<std::string> LibraryFiles(const std::vector<std::string>& roots, const char* name);

// The message completes "waiting for".
struct DriverMissing : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// NVML, initialised. Once this is destroyed the process holds nothing of the driver.
class Nvml {
 public:
  // The first library that initialises, under the roots or by the loader's own search. Throws
  // DriverMissing.
  static std::unique_ptr<Nvml> Open(const DriverPlaces& places);

  Nvml(const Nvml&) = delete;
  ~Nvml();

  const driver::NvmlApi& api() const { return api_; }
  const driver::MigApi& mig() const { return mig_; }

 private:
  explicit Nvml(void* library);

  void* library_;
  driver::NvmlApi api_;
  driver::MigApi mig_;
  bool initialised_ = false;
};

}  // namespace aliquot::agent::cards
