// What an instrumented library calls when it is loaded and unloaded. These pass the call on if the
// program has a sanitizer's run time. See cmake/Sanitizers.cmake.
#include <stddef.h>

#define SHIM(name, parameters, arguments)                               \
  __attribute__((weak)) void __real_##name parameters;                  \
  __attribute__((visibility("hidden"))) void __wrap_##name parameters { \
    if (__real_##name != NULL) __real_##name arguments;                 \
  }

SHIM(__asan_init, (void), ())
SHIM(__asan_version_mismatch_check_v8, (void), ())
SHIM(__asan_register_globals, (void* globals, size_t count), (globals, count))
SHIM(__asan_unregister_globals, (void* globals, size_t count), (globals, count))
SHIM(__tsan_init, (void), ())
