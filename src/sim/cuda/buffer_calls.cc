// Entry points for plain, managed and host buffers, and for sharing them between processes.
#include <cstring>

#include "sim/cuda/graphs.h"
#include "sim/cuda/pool.h"
#include "sim/cuda/streams.h"

namespace aliquot::cuda {

using namespace sim;
using Kind = Buffer::Kind;

namespace {

struct IpcHandle {
  MemberId exporter;
  uint64_t address;
  uint64_t size;
};

CUdeviceptr Allocate(Process& process, Kind kind, uint64_t bytes) {
  const auto context = process.CurrentContext();
  RequireSafeDuringCaptures(process);
  Require(bytes != 0);
  Piece piece;
  if (kind == Kind::kHost) {
    const auto region = std::make_shared<Region>(process, bytes, Residence::kHost);
    piece = {region->start(), region};
  } else {
    const ContextMemory& memory = *context->memory;
    piece = (kind == Kind::kManaged ? memory.managed : memory.buffers)->Allocate(bytes);
  }
  const Context* owner = context->primary ? context->primary.get() : context.get();
  Buffer buffer = {kind, bytes, context->device, owner, std::move(piece.keeper)};
  if (kind == Kind::kManaged) buffer.unmovable = std::make_shared<Unmovable>(process);
  process.buffers.insert_or_assign(piece.address, std::move(buffer));
  return piece.address;
}

Buffer& BufferStartingAt(Process& process, uint64_t address) {
  const auto found = process.buffers.find(address);
  Require(found != process.buffers.end());
  return found->second;
}

// Freeing waits for all work that might still use the buffer.
void WaitAndFree(Process& process, uint64_t address) {
  const Object* owner = BufferStartingAt(process, address).owner;
  if (const auto* context = dynamic_cast<const Context*>(owner)) {
    for (const TaskPtr& task : AllWork(*context)) process.WaitFor(task);
  }
  process.buffers.erase(address);
}

CUresult FreeHost(void* pointer) {
  return Call([&](Process& process) {
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    RequireSafeDuringCaptures(process);
    Require(BufferStartingAt(process, address).kind == Kind::kHost);
    WaitAndFree(process, address);
  });
}

}  // namespace

CUresult cuMemGetInfo_v2(size_t* free, size_t* total) {
  return Call([&](Process& process) {
    const unsigned card = process.CurrentContext()->card;
    const uint64_t usable = process.settings().usable_bytes(card);
    if (free != nullptr) *free = usable - process.machine.UsedBytes(card);
    if (total != nullptr) *total = usable;
  });
}

CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t bytes) {
  return Call([&](Process& process) {
    Require(address != nullptr);
    *address = Allocate(process, Kind::kPlain, bytes);
  });
}

CUresult cuMemAllocPitch_v2(CUdeviceptr* address, size_t* pitch, size_t width, size_t height,
                            unsigned element_bytes) {
  return Call([&](Process& process) {
    Require(address != nullptr && pitch != nullptr);
    Require(element_bytes == 4 || element_bytes == 8 || element_bytes == 16);
    *address = Allocate(process, Kind::kPlain, CappedProduct(RoundUp(width, kAlignment), height));
    *pitch = RoundUp(width, kAlignment);
  });
}

CUresult cuMemAllocManaged(CUdeviceptr* address, size_t bytes, unsigned flags) {
  return Call([&](Process& process) {
    Require(address != nullptr && (flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST));
    *address = Allocate(process, Kind::kManaged, bytes);
  });
}

CUresult cuMemFree_v2(CUdeviceptr address) {
  return Call([&](Process& process) {
    RequireSafeDuringCaptures(process);
    if (address == 0) return;
    const Buffer& buffer = BufferStartingAt(process, address);
    if (buffer.kind == Kind::kPool) {
      const auto pool = buffer.pool->shared_from_this();
      process.buffers.erase(address);
      pool->ReleaseSurplus();
    } else if (buffer.kind == Kind::kGraph) {
      FreeGraphAllocation(process, address);
    } else {
      Require(buffer.kind == Kind::kPlain || buffer.kind == Kind::kManaged);
      WaitAndFree(process, address);
    }
  });
}

CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  return Call([&](Process& process) {
    Require(pointer != nullptr);
    *pointer = reinterpret_cast<void*>(Allocate(process, Kind::kHost, bytes));
  });
}

CUresult cuMemAllocHost_v2(void** pointer, size_t bytes) {
  return cuMemHostAlloc(pointer, bytes, 0);
}

CUresult cuMemHostRegister_v2(void* pointer, size_t bytes, unsigned /*flags*/) {
  return Call([&](Process& process) {
    const auto context = process.CurrentContext();
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    Require(pointer != nullptr && bytes != 0 && process.BufferAt(address) == process.buffers.end());
    process.buffers.emplace(address, Buffer{Kind::kHost, bytes, context->device, context.get()});
  });
}

CUresult cuMemFreeHost(void* pointer) { return FreeHost(pointer); }
CUresult cuMemHostUnregister(void* pointer) { return FreeHost(pointer); }

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr* address, void* pointer, unsigned flags) {
  return Call([&](Process& process) {
    const auto found = process.BufferAt(reinterpret_cast<uintptr_t>(pointer));
    Require(flags == 0 && found != process.buffers.end() && found->second.kind == Kind::kHost);
    NotNull(address) = reinterpret_cast<uintptr_t>(pointer);
  });
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr* start, size_t* size, CUdeviceptr address) {
  return Call([&](Process& process) {
    const auto found = process.BufferAt(address);
    Require(found != process.buffers.end(), CUDA_ERROR_NOT_FOUND);
    if (start != nullptr) *start = found->first;
    if (size != nullptr) *size = found->second.size;
  });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  return Call([&](Process& process) {
    const auto found = process.BufferAt(address);
    Require(value != nullptr && found != process.buffers.end());
    const Buffer& buffer = found->second;
    const auto answer = [&](auto result) { memcpy(value, &result, sizeof result); };
    const auto* context = dynamic_cast<const Context*>(buffer.owner);
    switch (attribute) {
      case CU_POINTER_ATTRIBUTE_CONTEXT:
        return answer(context != nullptr ? context->handle : 0);
      case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return answer(buffer.kind == Kind::kManaged ? 1U : 0U);
      case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return answer(buffer.device);
      case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return answer(buffer.pool != nullptr ? buffer.pool->handle : 0);
    }
    throw Failure{CUDA_ERROR_NOT_SUPPORTED};
  });
}

CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr address) {
  return Call([&](Process& process) {
    const auto found = process.BufferAt(address);
    Require(found != process.buffers.end() && found->second.kind == Kind::kPlain);
    const IpcHandle contents = {process.id, found->first, found->second.size};
    NotNull(handle) = {};
    memcpy(handle->reserved, &contents, sizeof contents);
    found->second.unmovable = std::make_shared<Unmovable>(process);
  });
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr* address, CUipcMemHandle handle, unsigned /*flags*/) {
  return Call([&](Process& process) {
    const auto context = process.CurrentContext();
    IpcHandle contents = {};
    memcpy(&contents, handle.reserved, sizeof contents);
    Require(address != nullptr && contents.size != 0);
    Require(process.machine.IsMember(contents.exporter), CUDA_ERROR_INVALID_HANDLE);
    Require(contents.exporter != process.id, CUDA_ERROR_INVALID_CONTEXT);

    // Opening it again gives the same address, and then it has to be closed as often.
    auto& opened = process.imports[{contents.exporter, contents.address}];
    auto import = opened.lock();
    if (!import) {
      opened = import = std::make_shared<Import>(process, contents.size);
      Buffer buffer = {Kind::kImported, contents.size, context->device, context.get(), import};
      buffer.unmovable = std::make_shared<Unmovable>(process);
      process.buffers.emplace(import->start(), std::move(buffer));
    }
    ++import->uses;
    *address = import->start();
  });
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* address, CUipcMemHandle handle, unsigned flags) {
  return cuIpcOpenMemHandle_v2(address, handle, flags);
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
  return Call([&](Process& process) {
    const Buffer& buffer = BufferStartingAt(process, address);
    Require(buffer.kind == Kind::kImported);
    if (--static_cast<Import*>(buffer.keeper.get())->uses == 0) process.buffers.erase(address);
  });
}

}  // namespace aliquot::cuda
