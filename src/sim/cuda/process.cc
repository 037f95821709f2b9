#include "sim/cuda/process.h"

#include <pthread.h>

#include <csignal>
#include <cstdlib>
#include <future>
#include <thread>

#include "sim/cuda/pool.h"

namespace aliquot::sim {
namespace {

constexpr unsigned long long kFirstHandle = 0x5000'0000'0000;
constexpr unsigned long long kHandleStep = 64;
constexpr auto kWatchPeriod = std::chrono::microseconds(500);

std::mutex joining;
std::atomic<Process*> joined = nullptr;  // Never freed: programs call CUDA while they exit.
bool forked_after_init = false;

void AfterFork() {
  forked_after_init |= Process::Initialised() != nullptr;
  joined = nullptr;
  new (&joining) std::mutex;
}

}  // namespace

// Not thread_local, which would be destroyed before the exit handlers that still call CUDA.
Thread& Thread::Current() {
  static const pthread_key_t key = [] {
    pthread_key_t made = 0;
    pthread_key_create(
        &made, [](void* thread) { Call([&](Process&) { delete static_cast<Thread*>(thread); }); });
    return made;
  }();
  static uint64_t threads_seen = 0;
  auto* thread = static_cast<Thread*>(pthread_getspecific(key));
  if (thread == nullptr) {
    thread = new Thread;
    thread->serial = ++threads_seen;
    pthread_setspecific(key, thread);
  }
  return *thread;
}

Process& Process::Joined() {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, AfterFork);
  Require(!forked_after_init, CUDA_ERROR_NOT_INITIALIZED);
  const std::lock_guard lock(joining);
  if (joined != nullptr) return *joined;
  try {
    std::unique_ptr<Process> process(new Process(Settings::OfThisProcess()));
    process->StartKeeper();
    joined = process.release();
  } catch (const SetupError& error) {
    error.Print();
    throw Failure{CUDA_ERROR_NO_DEVICE};
  } catch (const std::system_error& error) {
    SetupError(std::string("cannot start a thread: ") + error.what()).Print();
    throw Failure{CUDA_ERROR_OPERATING_SYSTEM};
  }
  return *joined;
}

Process* Process::Initialised() {
  Process* process = joined;
  return process != nullptr && process->slot().initialised ? process : nullptr;
}

// The keeper's life is the process's membership of the machine. It takes none of its signals.
void Process::StartKeeper() {
  struct SignalsBlocked {
    SignalsBlocked() {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, &before);
    }
    ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    sigset_t before = {};
  } const blocked;

  std::promise<void> joining_done;
  std::future<void> outcome = joining_done.get_future();
  std::thread([this, done = std::move(joining_done)]() mutable {
    pthread_setname_np(pthread_self(), "cuda-simulator");
    try {
      id = machine.Join();
    } catch (const SetupError&) {
      return done.set_exception(std::current_exception());
    }
    engine.emplace(machine, id);
    done.set_value();
    Keep();
  }).detach();
  outcome.get();
}

// The program can set or poll a flag in host memory without calling the driver.
void Process::Keep() {
  std::unique_lock lock(mutex_);
  for (;;) {
    needs_watching_.wait(lock, [&] { return engine->NeedsWatching(); });
    lock.unlock();
    std::this_thread::sleep_for(kWatchPeriod);
    lock.lock();
    engine->Advance();
  }
}

bool Process::MustWaitForCheckpoint() const {
  const MemberId locker = slot().locker;
  return (locker != 0 && machine.IsMember(locker)) || slot().phase != Phase::kRunning;
}

void Process::lock() {
  for (;;) {
    mutex_.lock();
    slot().in_call = true;
    if (!MustWaitForCheckpoint()) return;
    unlock();
    SleepPrecisely(2 * kMillisecond);
  }
}

void Process::unlock() {
  slot().in_call.store(false, std::memory_order_release);
  mutex_.unlock();
}

void Process::Add(const std::shared_ptr<Object>& object, Object* owner) {
  if (object->handle == 0) object->handle = kFirstHandle + kHandleStep * handles_issued_++;
  object->owner = owner;
  if (owner != nullptr) owner->owns_others = true;
  objects_[object->handle] = object;
}

void Process::DestroyOwnedBy(const Object& object) {
  std::vector<std::shared_ptr<Object>> owned;
  for (const auto& [handle, other] : objects_) {
    if (other->owner == &object) owned.push_back(other);
  }
  for (const auto& other : owned) Destroy(*other);
  std::erase_if(buffers, [&](const auto& buffer) { return buffer.second.owner == &object; });
}

void Process::Destroy(const Object& object) {
  if (object.owns_others) DestroyOwnedBy(object);
  const auto handle = object.handle;
  objects_.erase(handle);
}

bool Process::WasIssued(const void* handle) const {
  const auto offset = reinterpret_cast<unsigned long long>(handle) - kFirstHandle;
  return offset % kHandleStep == 0 && offset / kHandleStep < handles_issued_;
}

void Process::UsedAfterDestroy(const char* what, CUresult result) const {
  if (!settings().strict) throw Failure{result};
  SetupError(std::string("use of a destroyed ") + what).Print();
  abort();
}

Device& Process::DeviceAt(CUdevice ordinal) {
  Require(static_cast<size_t>(ordinal) < devices.size(), CUDA_ERROR_INVALID_DEVICE);
  return devices[static_cast<size_t>(ordinal)];
}

std::shared_ptr<Context> Process::FindContext(CUcontext handle) const {
  auto context = TryFind<Context>(handle);
  if (context && context->active()) return context;
  Require(WasIssued(handle), CUDA_ERROR_INVALID_CONTEXT);
  UsedAfterDestroy("context", CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

std::shared_ptr<Context> Process::CurrentContext() const {
  const auto& stack = Thread::Current().contexts;
  Require(!stack.empty(), CUDA_ERROR_INVALID_CONTEXT);
  auto context = FindContext(reinterpret_cast<CUcontext>(stack.back()));
  RequireNoFault();
  return context;
}

std::map<uint64_t, Buffer>::iterator Process::BufferAt(uint64_t address) {
  auto buffer = buffers.upper_bound(address);
  if (buffer == buffers.begin()) return buffers.end();
  --buffer;
  return address - buffer->first < buffer->second.size ? buffer : buffers.end();
}

TaskPtr Process::Submit(unsigned card, Work work, std::vector<TaskPtr> after) {
  TaskPtr task = engine->Submit(card, std::move(work), std::move(after));
  if (engine->NeedsWatching()) needs_watching_.notify_one();
  return task;
}

void Process::WaitFor(const TaskPtr& task, Nanos shortest_sleep) {
  for (engine->Advance(); !engine->IsDone(task); engine->Advance()) {
    const Nanos duration = std::max(engine->TimeToWait(*task), shortest_sleep);
    unlock();
    SleepPrecisely(duration);
    lock();
  }
}

void Process::Synchronize(const std::vector<TaskPtr>& tasks) {
  engine->Advance();
  for (const TaskPtr& task : tasks) {
    if (!engine->IsDone(task)) WaitFor(task);
  }
  std::erase_if(freed_at_synchronisation,
                [&](const auto& freed) { return engine->IsDone(freed.first); });
  std::erase_if(pools, [](const auto& pool) { return pool.expired(); });
  for (const auto& known : pools) {
    if (const auto pool = known.lock()) pool->ReleaseSurplus();
  }
}

}  // namespace aliquot::sim
