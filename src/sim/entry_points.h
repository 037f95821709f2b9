// Declares every function that the simulated libraries model, for them and for what links them.
#pragma once

#include "sim/more_functions.h"

#define ALIQUOT_DECLARE(name, parameters) extern "C" signature::name name;

namespace aliquot::cuda {
ALIQUOT_CUDA_FUNCTIONS(ALIQUOT_DECLARE)
ALIQUOT_MORE_CUDA_FUNCTIONS(ALIQUOT_DECLARE)
}  // namespace aliquot::cuda

namespace aliquot::nvml {
ALIQUOT_NVML_FUNCTIONS(ALIQUOT_DECLARE)
ALIQUOT_NVML_PRIVATE_FUNCTIONS(ALIQUOT_DECLARE)
ALIQUOT_NVML_MIG_FUNCTIONS(ALIQUOT_DECLARE)
ALIQUOT_MORE_NVML_FUNCTIONS(ALIQUOT_DECLARE)
extern "C" signature::nvmlErrorString nvmlErrorString;
extern "C" signature::aliquotSimPeakMemory aliquotSimPeakMemory;
}  // namespace aliquot::nvml

#undef ALIQUOT_DECLARE
