#pragma once

#include <dlfcn.h>

#include <initializer_list>

namespace aliquot::bench {

// libc's own dlsym, past every preloaded one. Null if it cannot be found.
inline void* FindDlsymOfLibc() {
  void* library = dlopen("libdl.so.2", RTLD_NOW);
  for (const char* version : {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"}) {
    if (void* found = library != nullptr ? dlvsym(library, "dlsym", version) : nullptr)
      return found;
  }
  return nullptr;
}

}  // namespace aliquot::bench
