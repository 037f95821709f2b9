// MIG: a card's mode, its profiles, and its GPU and compute instances.
#include <bit>

#include "sim/nvml/library.h"

namespace aliquot::sim {
namespace {

// A handle names a place, so it is valid whenever an instance begins there.
using PlaceHandles = char[kMaxCards][kSegments];
PlaceHandles gpu_instance_handles, compute_instance_handles, mig_device_handles;

struct FoundInstance {
  Library& library;
  unsigned card;
  unsigned start;
  MigPlace place;

  const MigProfile& profile() const { return *library.settings().model->WithId(place.profile_id); }
  std::atomic<MigLayout>& layout() const { return library.machine->card(card).mig_layout; }

  template <typename Handle>
  Handle In(PlaceHandles& handles) const {
    return reinterpret_cast<Handle>(&handles[card][start]);
  }

  void Become(MigPlace next) const {
    for (MigLayout seen = layout();;) {
      MigLayout changed = seen;
      changed[start] = next;
      if (layout().compare_exchange_weak(seen, changed)) return;
    }
  }
};

nvmlReturn_t WithInstance(PlaceHandles& handles, const void* handle, Outputs outputs,
                          const std::function<nvmlReturn_t(const FoundInstance&)>& body) {
  const uintptr_t at = reinterpret_cast<uintptr_t>(handle) - reinterpret_cast<uintptr_t>(handles);
  if (at >= sizeof handles) return NVML_ERROR_INVALID_ARGUMENT;
  const auto start = static_cast<unsigned>(at % kSegments);
  const nvmlDevice_t parent = HandleOf(static_cast<unsigned>(at / kSegments));
  return WithCard(parent, outputs, [&](Library& library, unsigned card) {
    const MigPlace place = library.machine->card(card).mig_layout.load()[start];
    const bool exists = &handles == &gpu_instance_handles ? place.taken : place.has_compute;
    return exists ? body({library, card, start, place}) : NVML_ERROR_INVALID_ARGUMENT;
  });
}

nvmlReturn_t WithSplitCard(nvmlDevice_t device, Outputs outputs,
                           const std::function<nvmlReturn_t(Library&, unsigned card)>& body) {
  return WithCard(device, outputs, [&](Library& library, unsigned card) {
    return library.machine->IsSplit(card) ? body(library, card) : NVML_ERROR_NOT_SUPPORTED;
  });
}

std::vector<FoundInstance> InstancesOn(Library& library, unsigned card) {
  const MigLayout layout = library.machine->card(card).mig_layout;
  std::vector<FoundInstance> found;
  for (unsigned start = 0; start < kSegments; ++start) {
    if (layout[start].taken) found.push_back({library, card, start, layout[start]});
  }
  return found;
}

bool HasRoom(const Model& model, const MigLayout& layout, const MigProfile& profile,
             unsigned start) {
  unsigned alike = 0;
  for (unsigned other = 0; other < kSegments; ++other) {
    if (!layout[other].taken) continue;
    const MigProfile& held = *model.WithId(layout[other].profile_id);
    if (other < start + profile.size && start < other + held.size) return false;
    alike += &held == &profile ? 1 : 0;
  }
  return alike < profile.most;
}

template <typename Test>
bool AnyProcess(const Machine& machine, unsigned card, const Test& test) {
  for (unsigned index = 0; index < machine.slots_in_use(); ++index) {
    if (machine.IsAlive(index) && test(machine.card(card).holdings[index])) return true;
  }
  return false;
}

}  // namespace

std::optional<nvmlReturn_t> CopyInstanceText(nvmlDevice_t device, InstanceText which, char* text,
                                             unsigned size) {
  std::optional<nvmlReturn_t> result;
  WithInstance(mig_device_handles, device, {text}, [&](const FoundInstance& found) {
    const Settings& settings = found.library.settings();
    result = CopyText(which == InstanceText::kUuid
                          ? settings.UuidOf(found.card, {&found.profile(), found.start})
                          : std::string(settings.card_name()) + " MIG " + found.profile().name,
                      text, size);
    return NVML_SUCCESS;
  });
  return result;
}

}  // namespace aliquot::sim

namespace aliquot::nvml {

using namespace sim;

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned* current, unsigned* pending) {
  return WithCard(device, {current, pending}, [&](Library& library, unsigned card) {
    const bool claimed = library.conditions.cards[card].mig;
    if (!claimed && library.settings().model == nullptr) return NVML_ERROR_NOT_SUPPORTED;
    *current = claimed || library.machine->IsSplit(card) ? 1 : 0;
    *pending = library.conditions.cards[card].mig_pending ? 1 - *current : *current;
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceSetMigMode(nvmlDevice_t device, unsigned mode, nvmlReturn_t* activation) {
  return WithCard(device, {activation}, [&](Library& library, unsigned card) {
    const Machine& machine = *library.machine;
    if (machine.settings().model == nullptr) return NVML_ERROR_NOT_SUPPORTED;
    if (mode > 1) return NVML_ERROR_INVALID_ARGUMENT;
    if (machine.IsSplit(card) == (mode == 1)) return *activation = NVML_SUCCESS;
    if (!InstancesOn(library, card).empty() ||
        AnyProcess(machine, card, [](const Holding& held) { return held.contexts != 0; })) {
      return *activation = kInUse;
    }
    *activation = library.conditions.cards[card].no_reset ? kResetRequired : NVML_SUCCESS;
    if (*activation == NVML_SUCCESS) machine.card(card).mig_mode = mode == 1;
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetGpuInstanceProfileInfoV(nvmlDevice_t device, unsigned number,
                                                  nvmlGpuInstanceProfileInfo_v2_t* info) {
  return WithSplitCard(device, {info}, [&](Library& library, unsigned) {
    if (info->version != StructVersion<nvmlGpuInstanceProfileInfo_v2_t>(2) ||
        number >= kGpuProfileCount) {
      return NVML_ERROR_INVALID_ARGUMENT;
    }
    for (const MigProfile& profile : library.settings().model->profiles) {
      if (profile.number != number) continue;
      info->id = profile.id;
      info->sliceCount = profile.slices;
      info->instanceCount = profile.most;
      info->multiprocessorCount = profile.multiprocessors;
      info->memorySizeMB = profile.memory_mib;
      return CopyText(std::string("MIG ") + profile.name, info->name, sizeof info->name);
    }
    return NVML_ERROR_NOT_SUPPORTED;
  });
}

nvmlReturn_t nvmlDeviceGetGpuInstancePossiblePlacements_v2(nvmlDevice_t device, unsigned id,
                                                           nvmlGpuInstancePlacement_t* placements,
                                                           unsigned* count) {
  return WithCard(device, {count}, [&](Library& library, unsigned) {
    const Model* model = library.settings().model;
    const MigProfile* profile = model != nullptr ? model->WithId(id) : nullptr;
    if (profile == nullptr) return NVML_ERROR_NOT_SUPPORTED;
    *count = static_cast<unsigned>(std::popcount(profile->starts));
    for (unsigned start = 0; placements != nullptr && start < kSegments; ++start) {
      if ((profile->starts >> start & 1U) != 0) *placements++ = {start, profile->size};
    }
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceCreateGpuInstanceWithPlacement(nvmlDevice_t device, unsigned id,
                                                      const nvmlGpuInstancePlacement_t* placement,
                                                      nvmlGpuInstance_t* instance) {
  return WithSplitCard(device, {placement, instance}, [&](Library& library, unsigned card) {
    const Model& model = *library.settings().model;
    const MigProfile* profile = model.WithId(id);
    const unsigned start = placement->start;
    if (profile == nullptr || start >= kSegments || (profile->starts >> start & 1U) == 0 ||
        placement->size != profile->size) {
      return NVML_ERROR_INVALID_ARGUMENT;
    }
    const FoundInstance made = {library, card, start, {1, 0, static_cast<uint8_t>(id & 63U)}};
    for (MigLayout seen = made.layout();;) {
      if (!HasRoom(model, seen, *profile, start)) return kInsufficientResources;
      MigLayout changed = seen;
      changed[start] = made.place;
      if (made.layout().compare_exchange_weak(seen, changed)) break;
    }
    *instance = made.In<nvmlGpuInstance_t>(gpu_instance_handles);
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetGpuInstances(nvmlDevice_t device, unsigned id,
                                       nvmlGpuInstance_t* instances, unsigned* count) {
  return WithSplitCard(device, {instances, count}, [&](Library& library, unsigned card) {
    if (library.settings().model->WithId(id) == nullptr) return NVML_ERROR_INVALID_ARGUMENT;
    *count = 0;
    for (const FoundInstance& found : InstancesOn(library, card)) {
      if (found.place.profile_id != id) continue;
      instances[(*count)++] = found.In<nvmlGpuInstance_t>(gpu_instance_handles);
    }
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetGpuInstanceById(nvmlDevice_t device, unsigned id,
                                          nvmlGpuInstance_t* instance) {
  return WithSplitCard(device, {instance}, [&](Library& library, unsigned card) {
    for (const FoundInstance& found : InstancesOn(library, card)) {
      if (MigSeat::InstanceId(found.start) != id) continue;
      *instance = found.In<nvmlGpuInstance_t>(gpu_instance_handles);
      return NVML_SUCCESS;
    }
    return NVML_ERROR_NOT_FOUND;
  });
}

nvmlReturn_t nvmlGpuInstanceGetInfo(nvmlGpuInstance_t instance, nvmlGpuInstanceInfo_t* info) {
  return WithInstance(gpu_instance_handles, instance, {info}, [&](const FoundInstance& found) {
    *info = {HandleOf(found.card),
             MigSeat::InstanceId(found.start),
             found.profile().id,
             {found.start, found.profile().size}};
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlGpuInstanceDestroy(nvmlGpuInstance_t instance) {
  return WithInstance(gpu_instance_handles, instance, {}, [&](const FoundInstance& found) {
    if (found.place.has_compute) return kInUse;
    found.Become({});
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlGpuInstanceGetComputeInstanceProfileInfo(nvmlGpuInstance_t instance,
                                                          unsigned number, unsigned engines,
                                                          nvmlComputeInstanceProfileInfo_t* info) {
  return WithInstance(gpu_instance_handles, instance, {info}, [&](const FoundInstance& found) {
    if (number >= kComputeProfileCount || engines != kSharedEngines) {
      return NVML_ERROR_INVALID_ARGUMENT;
    }
    if (number != found.profile().compute_id()) return NVML_ERROR_NOT_SUPPORTED;
    *info = {number, found.profile().slices, 1, found.profile().multiprocessors, 0, 0, 0, 0, 0};
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlGpuInstanceCreateComputeInstance(nvmlGpuInstance_t instance, unsigned id,
                                                  nvmlComputeInstance_t* compute) {
  return WithInstance(gpu_instance_handles, instance, {compute}, [&](const FoundInstance& found) {
    if (id != found.profile().compute_id()) return NVML_ERROR_NOT_SUPPORTED;
    if (found.place.has_compute) return kInsufficientResources;
    found.Become({1, 1, found.place.profile_id});
    *compute = found.In<nvmlComputeInstance_t>(compute_instance_handles);
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlGpuInstanceGetComputeInstances(nvmlGpuInstance_t instance, unsigned id,
                                                nvmlComputeInstance_t* computes, unsigned* count) {
  const auto list = [&](const FoundInstance& found) {
    if (id != found.profile().compute_id()) return NVML_ERROR_NOT_SUPPORTED;
    *count = found.place.has_compute;
    if (*count != 0) *computes = found.In<nvmlComputeInstance_t>(compute_instance_handles);
    return NVML_SUCCESS;
  };
  return WithInstance(gpu_instance_handles, instance, {computes, count}, list);
}

nvmlReturn_t nvmlComputeInstanceDestroy(nvmlComputeInstance_t compute) {
  return WithInstance(compute_instance_handles, compute, {}, [&](const FoundInstance& found) {
    const auto is_inside = [&](const Holding& held) {
      return held.instance == MigSeat::InstanceId(found.start);
    };
    if (AnyProcess(*found.library.machine, found.card, is_inside)) return kInUse;
    found.Become({1, 0, found.place.profile_id});
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned* count) {
  return WithCard(device, {count}, [&](Library& library, unsigned) {
    const Model* model = library.settings().model;
    *count = model != nullptr ? model->profiles.front().most : 0;
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index,
                                                 nvmlDevice_t* mig_device) {
  return WithSplitCard(device, {mig_device}, [&](Library& library, unsigned card) {
    for (const FoundInstance& found : InstancesOn(library, card)) {
      if (!found.place.has_compute || index-- != 0) continue;
      *mig_device = found.In<nvmlDevice_t>(mig_device_handles);
      return NVML_SUCCESS;
    }
    return NVML_ERROR_NOT_FOUND;
  });
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t device, unsigned* id) {
  return WithInstance(mig_device_handles, device, {id}, [&](const FoundInstance& found) {
    *id = MigSeat::InstanceId(found.start);
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetComputeInstanceId(nvmlDevice_t device, unsigned* id) {
  return WithInstance(mig_device_handles, device, {id}, [&](const FoundInstance&) {
    *id = 0;
    return NVML_SUCCESS;
  });
}

}  // namespace aliquot::nvml
