#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "commands.h"
#include "hook_macros.h"

#define EACH_HOOK(X) ALIQUOT_CUDA_HOOKS(X) ALIQUOT_NVML_HOOKS(X)
// clang-format off
#define EACH_UNHOOKED(X) \
  X(cuCtxSetCurrent) X(cuStreamQuery) X(cuDriverGetVersion) X(nvmlDeviceGetName) \
  X(cuTensorMapEncodeIm2colWide) X(cuTexRefSetMipmapLevelClamp)
// clang-format on

// Weak, since a real driver may be older than the table.
#define DECLARE(name) __attribute__((weak)) int name(void);
EACH_HOOK(DECLARE)
EACH_UNHOOKED(DECLARE)

// Version 1 ignores the last argument.
typedef int GetProcAddress(const char*, void**, int, uint64_t, int*);

int find_status;

void PrintHookedNames(void) {
#define PRINT(name) printf("%s ", #name);
  EACH_HOOK(PRINT)
}

static void* Linked(const char* wanted) {
#define TRY(name) \
  if (strcmp(wanted, #name) == 0) return name;
  EACH_HOOK(TRY)
  EACH_UNHOOKED(TRY)
  return NULL;
}

// An error that nobody has read is left first, which a look-up that succeeds must clear.
static void* ByDlsym(void* handle, const char* name) {
  dlopen("/no/such/library", RTLD_LAZY);
  void* found = dlsym(handle, name);
  const char* error = dlerror();
  find_status = error == NULL ? 0 : strstr(error, "/no/such/library") == NULL ? 1 : 2;
  return found;
}

static void* ByDriver(const char* way, const char* name, int version, unsigned flags) {
  GetProcAddress* get =
      Find("handle", strcmp(way, "proc") == 0 ? "cuGetProcAddress" : "cuGetProcAddress_v2");
  if (strcmp(way, "nested") == 0) get("cuGetProcAddress", (void**)&get, version, 0, NULL);
  void* found = NULL;
  int status = 0;
  const int result = get(name, &found, version, flags, &status);
  find_status = result * 10 + status;
  return found;
}

void* Find(const char* route, const char* name) {
  char way[8];
  int version = 0;
  unsigned flags = 0;
  find_status = 0;
  if (strcmp(route, "linked") == 0) return Linked(name);
  if (strcmp(route, "default") == 0) return ByDlsym(RTLD_DEFAULT, name);
  if (strcmp(route, "next") == 0) return ByDlsym(RTLD_NEXT, name);
  if (strcmp(route, "self") == 0) return ByDlsym(dlopen(NULL, RTLD_LAZY), name);
  if (sscanf(route, "%7[^:]:%d:%u", way, &version, &flags) == 3) {
    return ByDriver(way, name, version, flags);
  }
  const char* driver = name[0] == 'n' ? "libnvidia-ml.so.1" : "libcuda.so.1";
  void* library = dlopen(strcmp(route, "handle") == 0 ? driver : strchr(route, ':') + 1, RTLD_LAZY);
  return library != NULL ? ByDlsym(library, name) : NULL;
}
