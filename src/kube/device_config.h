// HAMi's device-config.yaml, which the scheduler, the agent and the commands all read.
#pragma once

#include "core/grant.h"
#include "kube/field.h"
#include "placement/config.h"

namespace aliquot::kube {

// Passes over the settings for the device plugin. Throws BadInput.
void DecodeDeviceConfig(const Field& document, placement::Vendor& vendor);

// The value of gpuCorePolicy, where "default" is to borrow. Throws BadInput.
Policy DecodeCorePolicy(const Field& field);

// Its sections, and the keys under "nvidia". All that a release of HAMi has had are known,
// whichever program reads them, and whether or not any does.
void RefuseUnknownDeviceConfigKeys(const Field& document);

}  // namespace aliquot::kube
