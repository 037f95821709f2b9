// As little of a driver as a limit needs, for platforms on which the simulated one does not run.
// It is also newer than the library: from CUDA 99 on, cuMemAlloc has a form that no table lists.
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { kNotFound = 500, kNotReady = 600, kPerThreadFlag = 2, kFutureVersion = 99000 };

static const size_t kCardBytes = (size_t)24 << 30;
static int primary_active;
static __thread void* current;
static uint64_t next_address = (uint64_t)1 << 40;
static pthread_t launcher;
static _Atomic int foreign_queries;

int cuInit(unsigned flags) { return flags != 0; }

int cuDeviceGetUuid(char* uuid, int device) {
  memset(uuid, 7, 16);
  return device != 0;
}

int cuDevicePrimaryCtxRetain(void** context, int device) {
  primary_active = 1;
  *context = &primary_active;
  return device != 0;
}

int cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* active) {
  *flags = 0;
  *active = primary_active;
  return device != 0;
}

int cuCtxSetCurrent(void* context) {
  current = context;
  return 0;
}

int cuCtxGetCurrent(void** context) {
  *context = current;
  return 0;
}

int cuCtxGetDevice(int* device) {
  *device = 0;
  return current == NULL;
}

int cuMemAlloc_v2(uint64_t* address, size_t bytes) {
  *address = next_address;
  next_address += bytes;
  return 0;
}

int cuMemFree_v2(uint64_t address) { return address == 0; }

int cuMemGetInfo_v2(size_t* free, size_t* total) {
  *free = *total = kCardBytes;
  return 0;
}

int cuLaunchKernel(void) {
  launcher = pthread_self();
  return 0;
}

// Work ends once another thread than its launcher has asked about it three times.
int cuStreamQuery(void) {
  if (!pthread_equal(launcher, pthread_self())) ++foreign_queries;
  return foreign_queries < 3 ? kNotReady : 0;
}

// These two have the most arguments of each kind, and tell how many of them came out of place.
int cuTensorMapEncodeIm2colWide(long a, long b, long c, long d, long e, long f, long g, long h,
                                long i, long j, long k, long l, long m, long n, long o, long p) {
  const long all[] = {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p};
  int wrong = 0;
  for (int index = 0; index < 16; ++index) wrong += all[index] != index + 1;
  return wrong;
}

int cuTexRefSetMipmapLevelClamp(long texture, float least, float most) {
  return (texture != 1) + (least != 2.5F) + (most != 3.5F);
}

int cuMemAlloc_v9(void) { return 99; }
int cuFutureFunction(void) { return 98; }

// The newest form of the name. It asks dlvsym, which nobody here wraps, for the real dlsym.
static void* Resolve(const char* name, int version, uint64_t flags) {
  if (strcmp(name, "cuGetProcAddress") == 0 && version < 12000) version = 0;
  void* libdl = dlopen("libdl.so.2", RTLD_LAZY);
  void* (*find)(void*, const char*) = dlvsym(libdl, "dlsym", "GLIBC_2.2.5");
  if (find == NULL) find = dlvsym(libdl, "dlsym", "GLIBC_2.17");
  void* self = dlopen("libcuda.so.1", RTLD_LAZY);
  const char* forms[] = {"_v9", "_v4", "_v3", "_v2", ""};
  void* found = NULL;
  for (int form = version >= kFutureVersion ? 0 : version > 0 ? 1 : 4; !found && form < 5; ++form) {
    char symbol[128];
    snprintf(symbol, sizeof symbol, "%s%s_ptsz", name, forms[form]);
    if (flags == kPerThreadFlag) found = find(self, symbol);
    symbol[strlen(symbol) - strlen("_ptsz")] = '\0';
    if (found == NULL) found = find(self, symbol);
  }
  return found;
}

int cuGetProcAddress(const char* name, void** function, int version, uint64_t flags) {
  *function = Resolve(name, version, flags);
  return *function != NULL ? 0 : kNotFound;
}

int cuGetProcAddress_v2(const char* name, void** function, int version, uint64_t flags,
                        int* status) {
  *function = Resolve(name, version, flags);
  if (status != NULL) *status = *function == NULL;
  return 0;
}
