// What the standard library would give us, if the library could depend on it.
#pragma once

#include <pthread.h>

#include <cstdlib>
#include <cstring>
#include <new>
#include <span>
#include <type_traits>
#include <utility>

#include "core/clock.h"

namespace aliquot::preload {

// Null if there is no memory.
template <typename Type, typename... Arguments>
Type* New(Arguments&&... arguments) {
  void* bytes = malloc(sizeof(Type));
  return bytes != nullptr ? new (bytes) Type(std::forward<Arguments>(arguments)...) : nullptr;
}

template <typename Type>
void Delete(Type* object) {
  if (object != nullptr) object->~Type();
  free(object);
}

// For a thread of the program, which loses more than this by going to sleep.
inline constexpr Nanos kLongestSpinForSampler = 100 * kMicrosecond;

class Mutex {
 public:
  void lock() { pthread_mutex_lock(&mutex_); }
  void lock_spinning_first() {
    if (pthread_mutex_trylock(&mutex_) == 0) return;
    for (const Nanos until = Now() + kLongestSpinForSampler; Now() < until;) {
      if (pthread_mutex_trylock(&mutex_) == 0) return;
    }
    lock();
  }
  bool try_lock_for(Nanos time) {
    const timespec deadline = ToTimespec(Now(CLOCK_REALTIME) + time);
    return pthread_mutex_timedlock(&mutex_, &deadline) == 0;
  }
  void unlock() { pthread_mutex_unlock(&mutex_); }

 private:
  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
};

struct SpinningFirst {};

class Lock {
 public:
  explicit Lock(Mutex& mutex) : mutex_(mutex) { mutex_.lock(); }
  Lock(Mutex& mutex, SpinningFirst /*how*/) : mutex_(mutex) { mutex_.lock_spinning_first(); }
  ~Lock() { mutex_.unlock(); }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

 private:
  Mutex& mutex_;
};

// A growing array of plain values. Removing from it changes their order.
template <typename Type>
class Bag {
  static_assert(std::is_trivially_copyable_v<Type>);

 public:
  Bag() = default;
  Bag(const Bag&) = delete;
  Bag& operator=(const Bag&) = delete;
  ~Bag() { free(items_); }

  // Null if there is no memory. Moves the other items.
  Type* Add(const Type& item) {
    if (size_ == capacity_) {
      const size_t capacity = 2 * capacity_ + 4;
      // NOLINTNEXTLINE(bugprone-sizeof-expression): the items may well be pointers.
      void* grown = realloc(static_cast<void*>(items_), capacity * sizeof(Type));
      if (grown == nullptr) return nullptr;
      items_ = static_cast<Type*>(grown);
      capacity_ = capacity;
    }
    return new (items_ + size_++) Type(item);
  }

  // Puts the last item in its place.
  void RemoveAt(size_t index) { items_[index] = items_[--size_]; }

  template <typename Predicate>
  void RemoveIf(Predicate remove) {
    for (size_t index = size_; index-- > 0;) {
      if (remove(items_[index])) RemoveAt(index);
    }
  }

  void Truncate(size_t size) { size_ = size; }
  void Clear() { size_ = 0; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Type& operator[](size_t index) const { return items_[index]; }
  Type* begin() const { return items_; }
  Type* end() const { return items_ + size_; }

 private:
  Type* items_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace aliquot::preload
