// What the measured programs share: the driver as any program finds it, and a kernel to run.
#pragma once

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#include "driver/api.h"
#include "programs/puppet/kernels.h"

namespace aliquot::bench {

using namespace cuda;

inline void Must(unsigned status, const char* what) {
  if (status == 0) return;
  fprintf(stderr, "%s failed with %u\n", what, status);
  exit(1);
}

inline void* OpenDriver(const char* name) {
  void* library = dlopen(name, RTLD_NOW);
  Must(library == nullptr ? 1U : 0U, name);
  return library;
}

// Called rather than passed by address, so that a preloaded dlsym sees an ordinary call.
inline void* FindAsAProgram(void* library, const char* name) { return dlsym(library, name); }

// A context on the first card, with a stream and the puppet's kernels.
struct Setup {
  explicit Setup(unsigned context_flags = 0) {
    cuda.Resolve(OpenDriver(driver::kCudaLibrary), FindAsAProgram);
    Must(cuda.cuInit(0), "cuInit");
    Must(cuda.cuCtxCreate_v2(&context, context_flags, 0), "cuCtxCreate");
    Must(cuda.cuModuleLoadData(&module, puppet::StandardPtx().c_str()), "cuModuleLoadData");
    Must(cuda.cuModuleGetFunction(&work, module, "work"), "cuModuleGetFunction");
    Must(cuda.cuStreamCreate(&stream, 1), "cuStreamCreate");
    Must(cuda.cuDeviceGetAttribute(&processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0),
         "cuDeviceGetAttribute");
    Must(Launch(cuda, 1), "cuLaunchKernel");
    Must(cuda.cuStreamSynchronize(stream), "cuStreamSynchronize");
  }

  // One wave of blocks, for a time that is proportional to `rounds`.
  CUresult Launch(const driver::CudaApi& api, uint32_t rounds) const {
    CUdeviceptr unused = 0;
    void* parameters[] = {&unused, &rounds};
    return api.cuLaunchKernel(work, 4 * static_cast<unsigned>(processors), 1, 1, 256, 1, 1, 0,
                              stream, parameters, nullptr);
  }

  driver::CudaApi cuda;
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction work = nullptr;
  CUstream stream = nullptr;
  int processors = 0;
};

}  // namespace aliquot::bench
