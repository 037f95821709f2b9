// Entry points for modules, and for libraries, which load into a context when first used there.
#include "sim/cuda/kernels.h"
#include "sim/procfs.h"

namespace aliquot::sim {
namespace {

constexpr unsigned kBlocksPerMultiprocessor = 32;

struct Module : Object {
  std::shared_ptr<const Ptx> ptx;
  uint64_t globals = 0;
  std::map<std::string, std::shared_ptr<Function>> functions;
};

struct Kernel;

struct Library : Object {
  std::shared_ptr<const Ptx> ptx;
  std::map<std::string, std::shared_ptr<Kernel>> kernels;
  std::map<unsigned long long, CUmodule> modules;  // By context.
};

struct Kernel : Object {
  Library* library = nullptr;
  PtxEntry entry;
};

std::shared_ptr<const Ptx> ParseImage(const void* image) {
  Require(image != nullptr);
  auto ptx = Ptx::Parse(static_cast<const char*>(image));
  Require(ptx.has_value(), CUDA_ERROR_INVALID_IMAGE);
  return std::make_shared<Ptx>(std::move(*ptx));
}

std::shared_ptr<const Ptx> ParseFile(const char* path) {
  const auto text = ReadFile(&NotNull(path));
  Require(text.has_value(), CUDA_ERROR_FILE_NOT_FOUND);
  return ParseImage(text->c_str());
}

template <typename Map>
const auto& Named(const Map& map, const char* name) {
  const auto found = map.find(&NotNull(name));
  Require(found != map.end(), CUDA_ERROR_NOT_FOUND);
  return found->second;
}

std::shared_ptr<Module> Load(Process& process, const std::shared_ptr<Context>& context,
                             const std::shared_ptr<const Ptx>& ptx) {
  auto module = std::make_shared<Module>();
  module->ptx = ptx;
  if (ptx->global_bytes != 0) {
    Piece piece = context->memory->globals->Allocate(ptx->global_bytes);
    module->globals = piece.address;
    module->owns_others = true;
    process.contents.Forget(piece.address, ptx->global_bytes);
    process.buffers.emplace(piece.address,
                            Buffer{Buffer::Kind::kGlobals, ptx->global_bytes, context->device,
                                   module.get(), std::move(piece.keeper)});
  }
  for (const auto& [name, entry] : ptx->entries) {
    const auto function = module->functions[name] = process.Create<Function>(module.get());
    function->entry = entry;
    function->context = context;
  }
  return process.Register(module, context.get());
}

// Green contexts use what is loaded into their primary context.
std::shared_ptr<Module> LoadLazily(Process& process, Library& library,
                                   const std::shared_ptr<Context>& user) {
  const auto& context = user->primary ? user->primary : user;
  Require(context->active(), CUDA_ERROR_CONTEXT_IS_DESTROYED);
  CUmodule& handle = library.modules[context->handle];
  auto module = process.TryFind<Module>(handle);
  if (!module) module = Load(process, context, library.ptx);
  handle = module->As<CUmodule>();
  return module;
}

CUresult LoadModule(CUmodule* handle, const std::function<std::shared_ptr<const Ptx>()>& parse) {
  return Call([&](Process& process) {
    const auto context = process.CurrentContext();
    Require(handle != nullptr);
    *handle = Load(process, context, parse())->As<CUmodule>();
  });
}

CUresult LoadLibrary(CUlibrary* handle, const std::function<std::shared_ptr<const Ptx>()>& parse) {
  return Call([&](Process& process) {
    Require(handle != nullptr);
    const auto ptx = parse();
    const auto library = process.Create<Library>();
    library->ptx = ptx;
    for (const auto& [name, entry] : ptx->entries) {
      const auto kernel = library->kernels[name] = process.Create<Kernel>(library.get());
      kernel->library = library.get();
      kernel->entry = entry;
    }
    *handle = library->As<CUlibrary>();
  });
}

void GetGlobal(const Module& module, const char* name, CUdeviceptr* address, size_t* bytes) {
  const PtxGlobal& global = Named(module.ptx->globals, name);
  if (address != nullptr) *address = module.globals + global.offset;
  if (bytes != nullptr) *bytes = global.bytes;
}

int EntryAttribute(const PtxEntry& entry, CUfunction_attribute attribute) {
  if (attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) return kThreadsPerBlock;
  return attribute == CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES ? static_cast<int>(entry.local_bytes) : 0;
}

}  // namespace

std::shared_ptr<Function> FindFunction(Process& process, CUfunction handle,
                                       const std::shared_ptr<Context>& context) {
  if (auto function = process.TryFind<Function>(handle)) return function;
  const auto kernel = process.Find<Kernel>(handle);
  return LoadLazily(process, *kernel->library, context)->functions.at(kernel->entry.name);
}

}  // namespace aliquot::sim

namespace aliquot::cuda {

using namespace sim;

CUresult cuModuleLoad(CUmodule* module, const char* path) {
  return LoadModule(module, [&] { return ParseFile(path); });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return LoadModule(module, [&] { return ParseImage(image); });
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned /*count*/,
                            CUjit_option* /*options*/, void** /*values*/) {
  return cuModuleLoadData(module, image);
}

CUresult cuModuleLoadFatBinary(CUmodule* module, const void* image) {
  return cuModuleLoadData(module, image);
}

CUresult cuModuleUnload(CUmodule module) {
  return Call([&](Process& process) { process.Destroy(*process.Find<Module>(module)); });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return Call([&](Process& process) {
    NotNull(function) = Named(process.Find<Module>(module)->functions, name)->As<CUfunction>();
  });
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr* address, size_t* bytes, CUmodule module,
                              const char* name) {
  return Call(
      [&](Process& process) { GetGlobal(*process.Find<Module>(module), name, address, bytes); });
}

CUresult cuLibraryLoadData(CUlibrary* library, const void* image, CUjit_option* /*jit_options*/,
                           void** /*jit_values*/, unsigned /*jit_count*/,
                           CUlibraryOption* /*options*/, void** /*values*/, unsigned /*count*/) {
  return LoadLibrary(library, [&] { return ParseImage(image); });
}

CUresult cuLibraryLoadFromFile(CUlibrary* library, const char* path, CUjit_option* /*jit_options*/,
                               void** /*jit_values*/, unsigned /*jit_count*/,
                               CUlibraryOption* /*options*/, void** /*values*/,
                               unsigned /*count*/) {
  return LoadLibrary(library, [&] { return ParseFile(path); });
}

CUresult cuLibraryUnload(CUlibrary handle) {
  return Call([&](Process& process) {
    const auto library = process.Find<Library>(handle);
    for (const auto& [context, loaded] : library->modules) {
      if (const auto module = process.TryFind<Module>(loaded)) process.Destroy(*module);
    }
    process.Destroy(*library);
  });
}

CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
  return Call([&](Process& process) {
    NotNull(kernel) = Named(process.Find<Library>(library)->kernels, name)->As<CUkernel>();
  });
}

CUresult cuLibraryGetModule(CUmodule* module, CUlibrary library) {
  return Call([&](Process& process) {
    NotNull(module) = LoadLazily(process, *process.Find<Library>(library), process.CurrentContext())
                          ->As<CUmodule>();
  });
}

CUresult cuLibraryGetGlobal(CUdeviceptr* address, size_t* bytes, CUlibrary library,
                            const char* name) {
  return Call([&](Process& process) {
    GetGlobal(*LoadLazily(process, *process.Find<Library>(library), process.CurrentContext()), name,
              address, bytes);
  });
}

CUresult cuLibraryGetManaged(CUdeviceptr* address, size_t* bytes, CUlibrary library,
                             const char* name) {
  return cuLibraryGetGlobal(address, bytes, library, name);
}

CUresult cuKernelGetFunction(CUfunction* function, CUkernel handle) {
  return Call([&](Process& process) {
    const auto kernel = process.Find<Kernel>(handle)->As<CUfunction>();
    NotNull(function) = FindFunction(process, kernel, process.CurrentContext())->As<CUfunction>();
  });
}

CUresult cuFuncLoad(CUfunction function) {
  return Call([&](Process& process) { process.Find<Function>(function); });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  return Call([&](Process& process) {
    NotNull(value) = EntryAttribute(process.Find<Function>(function)->entry, attribute);
  });
}

CUresult cuKernelGetAttribute(int* value, CUfunction_attribute attribute, CUkernel kernel,
                              CUdevice device) {
  return Call([&](Process& process) {
    process.DeviceAt(device);
    NotNull(value) = EntryAttribute(process.Find<Kernel>(kernel)->entry, attribute);
  });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                     size_t /*shared_bytes*/) {
  return Call([&](Process& process) {
    FindFunction(process, function, process.CurrentContext());
    Require(threads > 0);
    NotNull(blocks) = static_cast<int>(std::min(
        kThreadsPerMultiprocessor / static_cast<unsigned>(threads), kBlocksPerMultiprocessor));
  });
}

}  // namespace aliquot::cuda
