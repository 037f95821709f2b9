// Lets one process take turns with and without a limiter. It is preloaded before the limiter, and
// hands out each entry point that the limiter replaces as a stub, which leads to either.
//
// Calls that are linked directly always reach the limiter, and its own threads go on as they
// please. `throughput.py --profile` shows how much of it is left in a bypassed turn.
#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string_view>
#include <utility>

#include "libc_dlsym.h"

namespace {

// A stub compiles to one jump, so it passes on whatever arguments there are.
using Word = uintptr_t;
using Entry = Word (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);
using LookUp = void* (*)(void*, const char*) noexcept;
using GetProcAddress = int (*)(const char*, void**, int, uint64_t, void*);

// The one that the limiter gives, then the driver's own.
template <typename Function>
using Pair = std::array<Function, 2>;

constexpr size_t kMostStubs = 1024;

std::mutex mutex;
std::array<Pair<void*>, kMostStubs> pairs;
size_t stubs_used = 0;
size_t side = 0;
bool replaces_launches = false;

template <size_t kIndex>
Word Stub(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k,
          Word l) {
  return reinterpret_cast<Entry>(pairs[kIndex][side])(a, b, c, d, e, f, g, h, i, j, k, l);
}

template <size_t... kIndex>
constexpr std::array<Entry, kMostStubs> StubsOf(std::index_sequence<kIndex...> /*indices*/) {
  return {Stub<kIndex>...};
}

constexpr auto kStubs = StubsOf(std::make_index_sequence<kMostStubs>());

// Each version of cuGetProcAddress has a pair of its own. The first ignores its last parameter.
std::array<Pair<void*>, 2> getters;

void* Choose(std::string_view name, bool second_version, const Pair<void*>& pair);

template <size_t kVersion>
int GetBoth(const char* name, void** found, int version, uint64_t flags, void* status) {
  const auto get = [&](size_t from, void** address) {
    return reinterpret_cast<GetProcAddress>(getters[kVersion][from])(name, address, version, flags,
                                                                     status);
  };
  void* bare = nullptr;
  get(1, &bare);
  const int result = get(0, found);
  if (result == 0) *found = Choose(name, version >= 12000, {*found, bare});
  return result;
}

void* Choose(std::string_view name, bool second_version, const Pair<void*>& pair) {
  if (pair[0] == nullptr || pair[1] == nullptr || pair[0] == pair[1]) return pair[0];
  const std::scoped_lock lock(mutex);
  if (name.starts_with("cuGetProcAddress")) {
    getters[second_version ? 1 : 0] = pair;
    return reinterpret_cast<void*>(second_version ? GetBoth<1> : GetBoth<0>);
  }
  replaces_launches |= name.starts_with("cuLaunchKernel");
  size_t index = 0;
  while (index < stubs_used && pairs[index] != pair) ++index;
  if (index == kMostStubs) {
    fprintf(stderr, "the limiter replaces more than %zu entry points\n", kMostStubs);
    abort();
  }
  if (index == stubs_used) pairs[stubs_used++] = pair;
  return reinterpret_cast<void*>(kStubs[index]);
}

Pair<LookUp> FindLookUps() {
  const auto bare = reinterpret_cast<LookUp>(aliquot::bench::FindDlsymOfLibc());
  return {reinterpret_cast<LookUp>(bare(RTLD_NEXT, "dlsym")), bare};
}

const Pair<LookUp>& LookUps() {
  static const Pair<LookUp> found = FindLookUps();
  return found;
}

void* LookUpBoth(void* handle, const char* name) noexcept {
  void* bare = LookUps()[1](handle, name);
  return Choose(name, std::string_view(name).ends_with("_v2"), {LookUps()[0](handle, name), bare});
}

[[gnu::noinline]] LookUp Route(void* handle, std::string_view name) noexcept {
  const bool of_driver = handle != RTLD_NEXT && handle != RTLD_DEFAULT && name.starts_with("cu");
  return of_driver ? LookUpBoth : LookUps()[0];
}

}  // namespace

// A tail call, because the real one searches from its caller.
extern "C" void* dlsym(void* handle, const char* name) noexcept {
  return Route(handle, name)(handle, name);
}

// Call it while no other thread uses the driver.
// False if no launch has come through here, so that both sides would look alike.
extern "C" bool BypassLimiter(bool bypassed) {
  side = bypassed ? 1 : 0;
  return replaces_launches;
}
