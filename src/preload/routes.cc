#include "preload/routes.h"

#include <dlfcn.h>

#include "core/text.h"
#include "preload/gate.h"
#include "preload/hook_table.h"
#include "preload/log.h"
#include "preload/real_dlsym.h"
#include "preload/real_driver.h"

namespace aliquot::preload {
namespace {

// Before CUDA 3.2 the names meant functions with 32-bit addresses, which no longer work.
constexpr int kFirst64BitVersion = 3020;

// One string and no pointers, so that loading the library relocates nothing for it.
#define ALIQUOT_NAME(name) #name " "
constexpr std::string_view kHookedNames =
    ALIQUOT_CUDA_HOOKS(ALIQUOT_NAME) ALIQUOT_NVML_HOOKS(ALIQUOT_NAME);
#undef ALIQUOT_NAME

// Whether a hook has this name or, with `any_version`, this name and a suffix such as "_v2".
bool IsHooked(std::string_view name, bool any_version) {
  for (std::string_view rest = kHookedNames; !rest.empty();) {
    std::string_view hooked = TakeUntil(rest, ' ');
    if ((any_version ? TakeUntil(hooked, '_') : hooked) == name) return true;
  }
  return false;
}

struct Route {
  void* hook = nullptr;
  void* real = nullptr;  // Null if the driver lacks the function.
};

template <typename Signature>
Route MakeRoute(Signature* hook, Signature* real) {
  return {reinterpret_cast<void*>(hook),
          driver::Has(real) ? reinterpret_cast<void*>(real) : nullptr};
}

// The route whose hook or whose real function is at `address`. Loads no driver.
Route FindRoute(void* address, bool in_nvml) {
#define ALIQUOT_TRY_AS(hook, name)                                                                 \
  if (address == reinterpret_cast<void*>(&hook) || address == reinterpret_cast<void*>(api.name)) { \
    return MakeRoute(&hook, api.name);                                                             \
  }
#define ALIQUOT_TRY(name) ALIQUOT_TRY_AS(name, name)
#define ALIQUOT_TRY_DOOR(name) ALIQUOT_TRY_AS(door_##name, name)
  if (in_nvml) {
    const driver::NvmlApi& api = FindNvml(false) != nullptr ? Nvml() : kNoNvml;
    ALIQUOT_NVML_HOOKS(ALIQUOT_TRY)
  } else {
    const driver::CudaApi& api = FindCuda(false) != nullptr ? Cuda() : kNoCuda;
    ALIQUOT_CUDA_HOOKS(ALIQUOT_TRY_DOOR)
  }
#undef ALIQUOT_TRY_AS
  return {};
}

void ReportUnknown(const char* name) {
  static std::atomic<bool> reported = false;
  Log(reported.exchange(true) ? LogLevel::kWarning : LogLevel::kError,
      "the driver has a form of %s that this release does not know; calls to it are not limited",
      name);
}

// Other libraries define the driver's names too, as stubs that load it late. Those come to us.
bool IsInDriver(void* address) {
  Dl_info object{};
  if (dladdr(address, &object) == 0 || object.dli_fname == nullptr) return false;
  const std::string_view file = object.dli_fname;
  return file.find("/libcuda.so") != std::string_view::npos ||
         file.find("/libnvidia-ml.so") != std::string_view::npos;
}

void* HookNamed(std::string_view name) {
#define ALIQUOT_TRY_AS(hook, called) \
  if (name == #called) return reinterpret_cast<void*>(&hook);
  ALIQUOT_CUDA_HOOKS(ALIQUOT_TRY_DOOR)
  ALIQUOT_NVML_HOOKS(ALIQUOT_TRY)
#undef ALIQUOT_TRY_AS
#undef ALIQUOT_TRY_DOOR
#undef ALIQUOT_TRY
  return nullptr;
}

bool IsOfNvml(const char* name) { return name[0] == 'n'; }

// For a name that no loaded driver has. A program that probes for a driver must not find a hook,
// be it ours or that of another copy of this library.
[[gnu::noinline]] void* LookUpPastHooks(const char* name) {
  const driver::SymbolResolver real_dlsym = FindRealDlsym().of_libc;
  void* found = real_dlsym(RTLD_NEXT, name);
  if (found == nullptr) {
    // For dlerror's sake: in old releases of glibc, a failure with RTLD_NEXT does not set it.
    real_dlsym(RTLD_DEFAULT, Text<128>::Format("%s (in no loaded driver)", name).c_str());
    return nullptr;
  }
  if (const driver::SymbolResolver of_copy = DlsymOfCopy(found)) found = of_copy(RTLD_NEXT, name);
  asm volatile("" ::: "memory");  // No tail call: the copy must see us as its caller.
  return found;
}

void* LookUpHookedName(void* handle, const char* name) {
  // We cannot search from the caller. Our hook is a right answer wherever that stands, as it goes
  // straight to the driver; the driver's own function would lose the limit.
  void* found = handle == RTLD_NEXT ? HookNamed(name) : FindRealDlsym().of_libc(handle, name);
  if (found == nullptr) return nullptr;

  const Route route = FindRoute(found, IsOfNvml(name));
  if (route.hook != nullptr && route.real == nullptr) return LookUpPastHooks(name);
  if (route.hook == nullptr && IsInDriver(found)) ReportUnknown(name);
  dlerror();  // Success clears an earlier error, as it does in the real dlsym.
  return route.hook != nullptr ? route.hook : found;
}

// As the program would find it without us, but behind the gate.
void* LookUpUnhookedName(void* handle, const char* name) {
  void* found = handle == RTLD_NEXT ? nullptr : FindRealDlsym().of_libc(handle, name);
  if (handle == RTLD_NEXT || (found != nullptr && IsUnhookedDoor(found))) {
    found = FindPastDoor(name, false);
  }
  if (found == nullptr) return nullptr;
  if (IsGated() && IsInDriver(found)) found = BehindGate(found);
  dlerror();
  return found;
}

// Whether a look-up of a CUDA name without a hook could find our door, or must be given one.
bool ConcernsGate(void* handle, const char* name, const void* caller) {
  if (handle == RTLD_NEXT && IsLoadedAfterUs(caller)) return false;
  if (handle == RTLD_NEXT || handle == RTLD_DEFAULT) return IsUnhookedName(name);
  return IsGated() ||
         (IsUnhookedName(name) && IsUnhookedDoor(FindRealDlsym().of_libc(handle, name)));
}

// With no driver there is no limit to keep, and a search from here could lead a later library back
// to its own definition.
bool IsSearchPastUs(void* handle, const char* name, const void* caller) {
  return handle == RTLD_NEXT && FindRoute(HookNamed(name), IsOfNvml(name)).real == nullptr &&
         IsLoadedAfterUs(caller);
}

// A later wrapper may take us for the real dlsym and hand our call straight back. If it does so by
// a tail call, all that shows is the same look-up many times in a row.
bool CameBack(void* handle, const char* name, const void* caller) {
  constexpr unsigned kRoundsOfALoop = 16;
  [[gnu::tls_model("initial-exec")]] static thread_local uint64_t last = 0;
  [[gnu::tls_model("initial-exec")]] static thread_local unsigned rounds = 0;
  auto lookup = reinterpret_cast<uint64_t>(handle);
  for (; *name != '\0'; ++name) lookup = lookup * 131 + static_cast<unsigned char>(*name);
  rounds = lookup == last ? rounds + 1 : 1;
  last = lookup;
  return IsInNextDlsym(caller) || rounds % kRoundsOfALoop == 0;
}

bool StartsWith(const char* name, const char* prefix) {
  while (*prefix != '\0' && *name == *prefix) ++name, ++prefix;
  return *prefix == '\0';
}

}  // namespace

// Where dlsym.S sends a look-up. For names that are not the driver's it calls nothing in libc.
extern "C" driver::SymbolResolver aliquot_route_dlsym(void* handle, const char* name,
                                                      const void* caller) {
  const RealDlsym real = FindRealDlsym();
  if (name == nullptr) return real.of_libc;
  const bool of_cuda = StartsWith(name, "cu") && name[2] >= 'A' && name[2] <= 'Z';
  if ((of_cuda || StartsWith(name, "nvml")) && IsHooked(name, false)) {
    return IsSearchPastUs(handle, name, caller) ? real.of_libc : LookUpHookedName;
  }
  if (of_cuda && ConcernsGate(handle, name, caller)) return LookUpUnhookedName;
  if (real.next == real.of_libc || StartsWith(name, "dlsym") || CameBack(handle, name, caller)) {
    return real.of_libc;
  }
  return real.next;
}

void* RouteProcAddress(const char* name, int cuda_version, void* address) {
  if (void* hook = FindRoute(address, false).hook) return hook;
  if (cuda_version >= kFirst64BitVersion && IsHooked(name, true)) ReportUnknown(name);
  return BehindGate(address);
}

void* FindPastDoor(const char* name, bool may_load_driver) {
  if (void* next = LookUpPastHooks(name)) return next;
  // A plugin may have brought the driver, and kept it to itself.
  if (FindCuda(may_load_driver) == nullptr) return LookUpPastHooks(name);
  void* library = dlopen(driver::kCudaLibrary, RTLD_LAZY | RTLD_NOLOAD);
  return FindRealDlsym().of_libc(library, name);
}

}  // namespace aliquot::preload
