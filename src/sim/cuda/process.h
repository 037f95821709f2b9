// The driver's state in one process. One lock guards it, and is let go only while waiting.
#pragma once

#include <condition_variable>
#include <mutex>
#include <unordered_map>

#include "sim/cuda/objects.h"
#include "sim/entry_points.h"

namespace aliquot::sim {

struct Thread {
  static Thread& Current();

  uint64_t serial = 0;
  std::vector<unsigned long long> contexts;  // The last is current.
  CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::map<unsigned long long, std::shared_ptr<Stream>> streams;  // Per-thread, by context.
};

class Process : public Member {
 public:
  // Joins the machine on first use. Fails in the forked child of an initialised process.
  static Process& Joined();

  // Null until cuInit has succeeded.
  static Process* Initialised();

  // Takes the lock, after waiting for the end of any checkpoint.
  void lock();
  void unlock();

  const Settings& settings() const { return machine.settings(); }

  // Gives `object` a handle that no other has ever had.
  template <typename Type>
  std::shared_ptr<Type> Register(std::shared_ptr<Type> object, Object* owner = nullptr) {
    Add(object, owner);
    return object;
  }

  template <typename Type>
  std::shared_ptr<Type> Create(Object* owner = nullptr) {
    return Register(std::make_shared<Type>(), owner);
  }

  template <typename Type, typename Handle>
  std::shared_ptr<Type> TryFind(Handle handle) const {
    const auto found = objects_.find(reinterpret_cast<unsigned long long>(handle));
    return found == objects_.end() ? nullptr : std::dynamic_pointer_cast<Type>(found->second);
  }

  template <typename Type, typename Handle>
  std::shared_ptr<Type> Find(Handle handle, CUresult otherwise = CUDA_ERROR_INVALID_HANDLE) const {
    auto object = TryFind<Type>(handle);
    if (!object) throw Failure{otherwise};
    return object;
  }

  // Ends the handles and buffers that `object` owns. Destroy ends its own handle too.
  void DestroyOwnedBy(const Object& object);
  void Destroy(const Object& object);

  // Fails with `result`, or aborts under ALIQUOT_SIM_STRICT.
  [[noreturn]] void UsedAfterDestroy(const char* what, CUresult result) const;
  bool WasIssued(const void* handle) const;

  // Fails for good once a kernel has used a bad address.
  void RequireNoFault() const { Require(!engine->failed(), CUDA_ERROR_ILLEGAL_ADDRESS); }

  Device& DeviceAt(CUdevice ordinal);
  std::shared_ptr<Context> FindContext(CUcontext handle) const;
  std::shared_ptr<Context> CurrentContext() const;

  // The buffer that contains `address`, or buffers.end().
  std::map<uint64_t, Buffer>::iterator BufferAt(uint64_t address);

  TaskPtr Submit(unsigned card, Work work, std::vector<TaskPtr> after);

  // These let go of the lock, so anything may have been destroyed by the time they return.
  void WaitFor(const TaskPtr& task, Nanos shortest_sleep = 0);
  void Synchronize(const std::vector<TaskPtr>& tasks);

  std::optional<Engine> engine;
  std::vector<Device> devices;
  std::map<uint64_t, Buffer> buffers;
  std::vector<std::shared_ptr<Capture>> captures;
  std::vector<std::weak_ptr<Pool>> pools;
  std::map<std::pair<CUdevice, Residence>, std::shared_ptr<Pool>> default_pools, current_pools;
  std::vector<std::pair<TaskPtr, std::shared_ptr<void>>> freed_at_synchronisation;
  std::map<uint64_t, std::unique_ptr<Region>> reservations;
  std::map<std::pair<MemberId, uint64_t>, std::weak_ptr<Import>> imports;  // By origin.

 private:
  explicit Process(const Settings& settings) : Member(settings) {}

  void StartKeeper();
  [[noreturn]] void Keep();
  bool MustWaitForCheckpoint() const;
  void Add(const std::shared_ptr<Object>& object, Object* owner);

  std::mutex mutex_;
  std::condition_variable needs_watching_;
  std::unordered_map<unsigned long long, std::shared_ptr<Object>> objects_;
  unsigned long long handles_issued_ = 0;
};

// The result of `body`, which returns one or nothing.
template <typename Body>
CUresult Catch(const Body& body) {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return CUDA_SUCCESS;
    } else {
      return body();
    }
  } catch (const Failure& failure) {
    return failure.result;
  } catch (const std::bad_alloc&) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
}

// The frame of an entry point: runs `body` on the initialised process, under its lock.
template <typename Body>
CUresult Call(const Body& body) {
  Process* process = Process::Initialised();
  if (process == nullptr) return CUDA_ERROR_NOT_INITIALIZED;
  const std::lock_guard lock(*process);
  return Catch([&] { return body(*process); });
}

}  // namespace aliquot::sim
