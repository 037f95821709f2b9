#include "driver/api.h"

#include <dlfcn.h>

#include "driver/nvml_mig_functions.h"

namespace aliquot::driver {
namespace {

template <typename Signature>
void Bind(Signature*& member, void* address) {
  if (address != nullptr) {
    member = reinterpret_cast<Signature*>(address);
  } else {
    dlerror();  // The program must not find our failed look-up as its own.
  }
}

}  // namespace

#define ALIQUOT_BIND(name, parameters) Bind(name, resolver(library, #name));

void CudaApi::Resolve(void* library, SymbolResolver resolver) {
  ALIQUOT_CUDA_FUNCTIONS(ALIQUOT_BIND)
}

void NvmlApi::Resolve(void* library, SymbolResolver resolver) {
  ALIQUOT_NVML_FUNCTIONS(ALIQUOT_BIND)
  ALIQUOT_NVML_PRIVATE_FUNCTIONS(ALIQUOT_BIND)
}

void MigApi::Resolve(void* library, SymbolResolver resolver) {
  ALIQUOT_NVML_MIG_FUNCTIONS(ALIQUOT_BIND)
}

}  // namespace aliquot::driver
