// What an administrator chooses for the whole cluster. The defaults are those of HAMi's chart.
#pragma once

#include "placement/policy.h"
#include "placement/swapping.h"

namespace aliquot::placement {

// How pods ask for one vendor's cards.
struct Vendor {
  std::string word = "NVIDIA";
  std::string annotation_prefix = "nvidia.com/";
  std::string count_resource = "nvidia.com/gpu";
  std::string memory_resource = "nvidia.com/gpumem";
  std::string percentage_resource = "nvidia.com/gpumem-percentage";
  std::string cores_resource = "nvidia.com/gpucores";
  std::string priority_resource = "nvidia.com/priority";
  int64_t default_count = 1;
  int64_t default_memory = 0;  // MiB, or 0 for the whole card.
  int64_t default_cores = 0;
  int64_t memory_factor = 1;  // At least 1.
};

struct Config {
  Vendor vendor;
  NodePolicy node_policy = NodePolicy::kBinpack;
  std::string card_policy = "spread";
  std::vector<std::string> scheduler_names = {"aliquot-scheduler", "hami-scheduler"};
  SwapFactor swap_factor;
  std::vector<std::string> unenforced_namespaces;  // Their pods run without the library.
  bool preemption = true;
};

}  // namespace aliquot::placement
