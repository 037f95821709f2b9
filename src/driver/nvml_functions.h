// The NVML functions that Aliquot calls or hooks, as X(exported name, (parameter types)). All
// return nvmlReturn_t. tests/driver checks each signature against NVIDIA's header.
#pragma once

#include "driver/nvml_private.h"
#include "driver/nvml_types.h"

// clang-format off
#define ALIQUOT_PROCESS_LIST_VERSIONS(X, name) \
  X(name, (nvmlDevice_t, unsigned*, nvmlProcessInfo_v1_t*)) \
  X(name##_v2, (nvmlDevice_t, unsigned*, nvmlProcessInfo_v2_t*)) \
  X(name##_v3, (nvmlDevice_t, unsigned*, nvmlProcessInfo_v2_t*))

#define ALIQUOT_NVML_FUNCTIONS(X) \
  X(nvmlInit_v2, ()) \
  X(nvmlShutdown, ()) \
  X(nvmlSystemGetDriverVersion, (char*, unsigned)) \
  X(nvmlSystemGetTopologyGpuSet, (unsigned, unsigned*, nvmlDevice_t*)) \
  X(nvmlDeviceGetCount, (unsigned*)) \
  X(nvmlDeviceGetCount_v2, (unsigned*)) \
  X(nvmlDeviceGetHandleByIndex, (unsigned, nvmlDevice_t*)) \
  X(nvmlDeviceGetHandleByIndex_v2, (unsigned, nvmlDevice_t*)) \
  X(nvmlDeviceGetHandleByUUID, (const char*, nvmlDevice_t*)) \
  X(nvmlDeviceGetHandleByUUIDV, (const nvmlUUID_t*, nvmlDevice_t*)) \
  X(nvmlDeviceGetHandleBySerial, (const char*, nvmlDevice_t*)) \
  X(nvmlDeviceGetHandleByPciBusId, (const char*, nvmlDevice_t*)) \
  X(nvmlDeviceGetHandleByPciBusId_v2, (const char*, nvmlDevice_t*)) \
  X(nvmlDeviceGetTopologyNearestGpus, (nvmlDevice_t, nvmlGpuTopologyLevel_t, unsigned*, nvmlDevice_t*)) \
  X(nvmlDeviceGetIndex, (nvmlDevice_t, unsigned*)) \
  X(nvmlDeviceGetName, (nvmlDevice_t, char*, unsigned)) \
  X(nvmlDeviceGetUUID, (nvmlDevice_t, char*, unsigned)) \
  X(nvmlDeviceGetMemoryInfo, (nvmlDevice_t, nvmlMemory_t*)) \
  X(nvmlDeviceGetMemoryInfo_v2, (nvmlDevice_t, nvmlMemory_v2_t*)) \
  X(nvmlDeviceGetUtilizationRates, (nvmlDevice_t, nvmlUtilization_t*)) \
  X(nvmlDeviceGetEncoderUtilization, (nvmlDevice_t, unsigned*, unsigned*)) \
  X(nvmlDeviceGetDecoderUtilization, (nvmlDevice_t, unsigned*, unsigned*)) \
  X(nvmlDeviceGetTemperature, (nvmlDevice_t, nvmlTemperatureSensors_t, unsigned*)) \
  X(nvmlDeviceGetPowerUsage, (nvmlDevice_t, unsigned*)) \
  X(nvmlDeviceGetMigMode, (nvmlDevice_t, unsigned*, unsigned*)) \
  X(nvmlDeviceGetRemappedRows, (nvmlDevice_t, unsigned*, unsigned*, unsigned*, unsigned*)) \
  X(nvmlDeviceGetMemoryAffinity, (nvmlDevice_t, unsigned, unsigned long*, nvmlAffinityScope_t)) \
  X(nvmlDeviceGetMinorNumber, (nvmlDevice_t, unsigned*)) \
  X(nvmlDeviceGetPciInfo_v3, (nvmlDevice_t, nvmlPciInfo_t*)) \
  X(nvmlDeviceGetTopologyCommonAncestor, (nvmlDevice_t, nvmlDevice_t, nvmlGpuTopologyLevel_t*)) \
  X(nvmlDeviceGetNvLinkState, (nvmlDevice_t, unsigned, nvmlEnableState_t*)) \
  X(nvmlDeviceGetNvLinkRemotePciInfo_v2, (nvmlDevice_t, unsigned, nvmlPciInfo_t*)) \
  X(nvmlDeviceGetNvLinkRemoteDeviceType, (nvmlDevice_t, unsigned, nvmlIntNvLinkDeviceType_t*)) \
  X(nvmlEventSetCreate, (nvmlEventSet_t*)) \
  X(nvmlEventSetFree, (nvmlEventSet_t)) \
  X(nvmlEventSetWait_v2, (nvmlEventSet_t, nvmlEventData_t*, unsigned)) \
  X(nvmlDeviceRegisterEvents, (nvmlDevice_t, unsigned long long, nvmlEventSet_t)) \
  ALIQUOT_PROCESS_LIST_VERSIONS(X, nvmlDeviceGetComputeRunningProcesses) \
  ALIQUOT_PROCESS_LIST_VERSIONS(X, nvmlDeviceGetGraphicsRunningProcesses) \
  ALIQUOT_PROCESS_LIST_VERSIONS(X, nvmlDeviceGetMPSComputeRunningProcesses) \
  X(nvmlDeviceGetRunningProcessDetailList, (nvmlDevice_t, nvmlProcessDetailList_v1_t*)) \
  X(nvmlDeviceGetProcessUtilization, (nvmlDevice_t, nvmlProcessUtilizationSample_t*, unsigned*, unsigned long long)) \
  X(nvmlDeviceGetProcessesUtilizationInfo, (nvmlDevice_t, nvmlProcessesUtilizationInfo_v1_t*))
// clang-format on

namespace aliquot::nvml {

// signature::nvmlInit_v2 is the type of nvmlInit_v2, and so on.
namespace signature {
#define ALIQUOT_SIGNATURE(name, parameters) using name = nvmlReturn_t parameters;
ALIQUOT_NVML_FUNCTIONS(ALIQUOT_SIGNATURE)
ALIQUOT_NVML_PRIVATE_FUNCTIONS(ALIQUOT_SIGNATURE)
#undef ALIQUOT_SIGNATURE
}  // namespace signature

}  // namespace aliquot::nvml
