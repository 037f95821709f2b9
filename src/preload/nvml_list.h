// NVML's lists, which come in a buffer that the caller must size without knowing the size.
#pragma once

#include <algorithm>

#include "preload/real_driver.h"
#include "preload/support.h"

namespace aliquot::preload {

template <typename Entry>
class NvmlList {
 public:
  NvmlList() = default;
  NvmlList(const NvmlList&) = delete;
  NvmlList& operator=(const NvmlList&) = delete;
  ~NvmlList() { free(entries_); }

  // `ask(count, entries)` is the NVML function.
  template <typename Ask>
  nvmlReturn_t Fetch(Ask ask) {
    constexpr int kAttempts = 8;
    nvmlReturn_t result = NVML_ERROR_INSUFFICIENT_SIZE;
    unsigned capacity = 256;
    for (int attempt = 0; attempt < kAttempts && result == NVML_ERROR_INSUFFICIENT_SIZE;
         ++attempt) {
      free(entries_);
      // NOLINTNEXTLINE(bugprone-sizeof-expression): the entries may well be handles.
      entries_ = static_cast<Entry*>(calloc(capacity, sizeof(Entry)));
      if (entries_ == nullptr) return NVML_ERROR_MEMORY;
      unsigned count = capacity;
      result = ask(&count, entries_);
      count_ = result == NVML_SUCCESS ? std::min(count, capacity) : 0;
      capacity = 2 * std::max(capacity, count);  // The list may grow before we ask again.
    }
    return result;
  }

  // Keeps the entries for which `keep` is true. It may change them.
  template <typename Keep>
  void Filter(Keep keep) {
    unsigned kept = 0;
    for (Entry& entry : entries()) {
      if (keep(entry)) entries_[kept++] = entry;
    }
    count_ = kept;
  }

  // Answers as NVML does: `*count` is the caller's capacity, and becomes the length.
  nvmlReturn_t Deliver(unsigned* count, Entry* out) const {
    const unsigned capacity = std::exchange(*count, count_);
    if (count_ == 0) return NVML_SUCCESS;
    if (capacity < count_ || out == nullptr) return NVML_ERROR_INSUFFICIENT_SIZE;
    std::ranges::copy(entries(), out);
    return NVML_SUCCESS;
  }

  std::span<Entry> entries() const { return {entries_, count_}; }

 private:
  Entry* entries_ = nullptr;
  unsigned count_ = 0;
};

// Every process with a context on the card, as the driver lists them.
inline bool ListComputeProcesses(nvmlDevice_t device, NvmlList<nvmlProcessInfo_v2_t>& list) {
  const driver::NvmlApi& api = Nvml();
  auto* const ask = driver::Has(api.nvmlDeviceGetComputeRunningProcesses_v3)
                        ? api.nvmlDeviceGetComputeRunningProcesses_v3
                        : api.nvmlDeviceGetComputeRunningProcesses_v2;
  const auto fetch = [&] {
    return list.Fetch([&](unsigned* count, auto* entries) { return ask(device, count, entries); });
  };
  if (device == nullptr) return false;
  const nvmlReturn_t result = fetch();
  // A program that shuts NVML down more often than it started it takes our reference too.
  return result == NVML_SUCCESS || (result == NVML_ERROR_UNINITIALIZED &&
                                    api.nvmlInit_v2() == NVML_SUCCESS && fetch() == NVML_SUCCESS);
}

}  // namespace aliquot::preload
