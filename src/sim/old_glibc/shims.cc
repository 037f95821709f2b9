// What glibc 2.17 lacks of the things that the simulated libraries, libstdc++.a and libgcc_eh.a
// use.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <span>

namespace {

struct Search {
  ElfW(Addr) address;
  dl_find_object* found;
};

int FindUnwindTable(dl_phdr_info* object, size_t /*size*/, void* argument) {
  const Search& search = *static_cast<Search*>(argument);
  bool holds_address = false;
  ElfW(Addr) table = 0;
  for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    const ElfW(Addr) start = object->dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_GNU_EH_FRAME) table = start;
    if (segment.p_type == PT_LOAD) holds_address |= search.address - start < segment.p_memsz;
  }
  if (!holds_address) return 0;
  *search.found = {};
  search.found->dlfo_eh_frame = reinterpret_cast<void*>(table);
  return 1;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-*): glibc chose these names.
extern "C" {

char __libc_single_threaded = 0;

int _dl_find_object(void* address, dl_find_object* found) noexcept {
  Search search = {reinterpret_cast<ElfW(Addr)>(address), found};
  return dl_iterate_phdr(FindUnwindTable, &search) == 1 ? 0 : -1;
}

int stat(const char* path, struct stat* status) noexcept {
  return static_cast<int>(syscall(SYS_newfstatat, AT_FDCWD, path, status, 0));
}

int fstat(int descriptor, struct stat* status) noexcept {
  return static_cast<int>(syscall(SYS_fstat, descriptor, status));
}

int memfd_create(const char* name, unsigned flags) noexcept {
  return static_cast<int>(syscall(SYS_memfd_create, name, flags));
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-*)
