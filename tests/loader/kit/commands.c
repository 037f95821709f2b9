#include "commands.h"

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const size_t kGiB = (size_t)1 << 30;

int InPluginAndDependency(void) { return 1; }

static void PrintPlace(const char* route, const char* name) {
  char* address = Find(route, name);
  Dl_info place;
  if (address == NULL || dladdr(address, &place) == 0) {
    printf("%s - 0 %d", address == NULL ? "-" : "?", find_status);
    return;
  }
  printf("%s %s %td %d", basename(place.dli_fname),
         place.dli_saddr == address ? place.dli_sname : "-", address - (char*)place.dli_fbase,
         find_status);
}

// cuGetProcAddress takes names without their version.
static void* FindSecondVersion(const char* route, const char* name) {
  char symbol[64];
  snprintf(symbol, sizeof symbol, "%s%s", name, strchr(route, ':') != NULL ? "" : "_v2");
  return Find(route, symbol);
}

static void Allocate(const char* route) {
  int (*init)(unsigned) = Find(route, "cuInit");
  int (*retain)(void**, int) = Find(route, "cuDevicePrimaryCtxRetain");
  int (*set_current)(void*) = Find(route, "cuCtxSetCurrent");
  int (*allocate)(uint64_t*, size_t) = FindSecondVersion(route, "cuMemAlloc");
  int (*get_info)(size_t*, size_t*) = FindSecondVersion(route, "cuMemGetInfo");
  void* context = NULL;
  uint64_t address = 0;
  size_t free = 0;
  size_t total = 0;
  if (init(0) || retain(&context, 0) || set_current(context) || get_info(&free, &total)) {
    printf("no context");
    return;
  }
  printf("%d ", allocate(&address, kGiB));
  printf("%d %zu", allocate(&address, kGiB), total);
}

static void LaunchAndWait(void) {
  int (*launch)(void*, int, int, int, int, int, int, int, void*, void*, void*) =
      Find("handle", "cuLaunchKernel");
  int (*query)(void*) = Find("handle", "cuStreamQuery");
  printf("%d", launch(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
  while (query(NULL) != 0) usleep(1000);
}

static void CallWithZeros(const char* route, const char* name) {
  // On aarch64, an IPC handle that is passed by value is an address.
  static char zeros[256];
  int (*function)(long, char*, long, long, long, long, long, long, long, long, long) =
      Find(route, name);
  printf("%d", function != NULL ? function(0, zeros, 0, 0, 0, 0, 0, 0, 0, 0, 0) : -1);
}

static void PassArguments(const char* route) {
  int (*many)(long, long, long, long, long, long, long, long, long, long, long, long, long, long,
              long, long) = Find(route, "cuTensorMapEncodeIm2colWide");
  int (*floating)(long, float, float) = Find(route, "cuTexRefSetMipmapLevelClamp");
  printf("%d %d", many(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16),
         floating(1, 2.5F, 3.5F));
}

void RunCommand(const char* command) {
  char verb[16] = "";
  char route[512] = "";
  char name[128] = "";
  sscanf(command, "%15s %511s %127s", verb, route, name);
  if (strcmp(verb, "find") == 0) {  // find ROUTE NAME: file, symbol, offset and find_status
    PrintPlace(route, name);
  } else if (strcmp(verb, "call") == 0) {  // call ROUTE NAME: its status, or -1 if there is none
    CallWithZeros(route, name);
  } else if (strcmp(verb, "allocate") == 0) {  // allocate ROUTE: two statuses for 1 GiB, the total
    Allocate(route);
  } else if (strcmp(verb, "launch") == 0) {  // For the stand-in only
    LaunchAndWait();
  } else if (strcmp(verb, "pass") == 0) {  // pass ROUTE: the stand-in's two counts of wrong ones
    PassArguments(route);
  } else if (strcmp(verb, "hooks") == 0) {
    PrintHookedNames();
  } else if (strcmp(verb, "state") == 0) {
    PrintState();
  } else {
    fprintf(stderr, "unknown command: %s\n", command);
    exit(2);
  }
  printf("\n");
  fflush(stdout);
}
