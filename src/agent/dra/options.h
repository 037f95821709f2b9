#pragma once

#include <string>

namespace aliquot::agent::dra {

// With neither `serves` nor `offers`, the driver only clears away claims whose pods have ended.
struct Options {
  bool serves = false;  // It answers the kubelet, which cannot end a pod with claims otherwise.
  bool offers = false;  // The node's cards are its to offer, and not the device plugin's.
  bool clears_annotations = false;  // It may patch the node, to remove the device plugin's.
  std::string spec_dir;
};

}  // namespace aliquot::agent::dra
