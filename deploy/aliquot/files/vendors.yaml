# What the chart must know of each other vendor (docs/vendors.md). src/vendors has the rest.
#
#   section      Of device-config.yaml, if it is not the vendor's name.
#   resources    The usual names, by the key of that section that changes them.
#   values       HAMi's values that set such a key.
#   counted      The keys of resources that nodes offer, which kube-scheduler counts too.
#   chips        Each stands for CHIP below, unless the section lists its own.
#   annotations  Those that say which cards a pod has.
#   patchesNodes For a lock or a handshake.
amd:
  resources:
    resourceCountName: amd.com/gpu
    resourceMemoryName: amd.com/gpumem
    resourceCoreName: amd.com/gpucores
  annotations: [hami.io/amd-devices-allocated, hami.io/amd-devices-to-allocate, hami.io/amd-cu-allocated]
  patchesNodes: true
ascend:
  section: vnpus
  chips: [Ascend910A, Ascend910B2, Ascend910B3, Ascend910B4-1, Ascend910B4, Ascend310P, Ascend910C]
  resources:
    resourceName: huawei.com/CHIP
    resourceMemoryName: huawei.com/CHIP-memory
    resourceCoreName: huawei.com/CHIP-core
  annotations: [hami.io/CHIP-devices-allocated, hami.io/CHIP-devices-to-allocate, huawei.com/CHIP]
  patchesNodes: true
awsneuron:
  resources:
    resourceCountName: aws.amazon.com/neuron
    resourceCoreName: aws.amazon.com/neuroncore
  annotations:
    - hami.io/aws-neuron-devices-allocated
    - aws.amazon.com/predicate-node
    - AWS_NEURON_IDS
    - NEURON_ALLOC_TIME
    - NEURON_ALLOCATED
    - NEURON_RESOURCE_TYPE
biren:
  resources: {resourceCountName: birentech.com/gpu}
  values: {birenResourceName: resourceCountName}
  annotations: [hami.io/Biren-devices-allocated, hami.io/Biren-devices-to-allocate]
  patchesNodes: true
cambricon:
  resources:
    resourceCountName: cambricon.com/vmlu
    resourceMemoryName: cambricon.com/mlu.smlu.vmemory
    resourceCoreName: cambricon.com/mlu.smlu.vcore
  values:
    mluResourceName: resourceCountName
    mluResourceMem: resourceMemoryName
    mluResourceCores: resourceCoreName
  counted: [resourceMemoryName, resourceCoreName]
  annotations:
    - hami.io/cambricon-mlu-devices-allocated
    - hami.io/cambricon-mlu-devices-to-allocate
    - CAMBRICON_DSMLU_PROFILE
    - CAMBRICON_DSMLU_ASSIGHED
    - CAMBRICON_DSMLU_ASSIGNED
    - CAMBRICON_DSMLU_PROFILE_INSTANCE
  patchesNodes: true
enflame:
  resources:
    resourceNameGCU: enflame.com/gcu
    resourceNameDRSGCU: enflame.com/drs-gcu
    resourceNameGCUMemory: enflame.com/gcu-memory
    resourceNameGCUCore: enflame.com/gcu-core
  values:
    enflameResourceNameDRSGCU: resourceNameDRSGCU
    enflameResourceNameGCUMemory: resourceNameGCUMemory
    enflameResourceNameGCUCore: resourceNameGCUCore
  annotations:
    - hami.io/enflame-gcu-devices-allocated
    - hami.io/enflame-gcu-devices-to-allocate
    - hami.io/enflame-vgpu-devices-allocated
    - enflame.com/gcu-assigned
    - enflame.com/gcu-assigned-id
    - enflame.com/gcu-assigned-index
    - enflame.com/gcu-assigned-minor
    - enflame.com/gcu-assigned-time
    - enflame.com/gcu-request-size
    - assigned-containers
hygon:
  resources:
    resourceCountName: hygon.com/dcunum
    resourceMemoryName: hygon.com/dcumem
    resourceCoreName: hygon.com/dcucores
  values:
    dcuResourceName: resourceCountName
    dcuResourceMem: resourceMemoryName
    dcuResourceCores: resourceCoreName
  annotations: [hami.io/dcu-devices-allocated, hami.io/dcu-devices-to-allocate]
  patchesNodes: true
iluvatar:
  section: iluvatars
  chips: [MR-V100, MR-V50, BI-V150, BI-V100]
  resources:
    resourceCountName: iluvatar.ai/CHIP-vgpu
    resourceMemoryName: iluvatar.ai/CHIP.vMem
    resourceCoreName: iluvatar.ai/CHIP.vCore
  annotations: [hami.io/CHIP-devices-allocated, hami.io/CHIP-devices-to-allocate]
  patchesNodes: true
kunlun:
  resources:
    resourceCountName: kunlunxin.com/xpu
    resourceVCountName: kunlunxin.com/vxpu
    resourceVMemoryName: kunlunxin.com/vxpu-memory
  values:
    kunlunResourceName: resourceCountName
    kunlunResourceVCountName: resourceVCountName
    kunlunResourceVMemoryName: resourceVMemoryName
  annotations:
    - hami.io/kunlun-allocated
    - hami.io/xpu-devices-allocated
    - hami.io/xpu-devices-to-allocate
    - BAIDU_COM_DEVICE_IDX
  patchesNodes: true
metax:
  resources:
    resourceCountName: metax-tech.com/gpu
    resourceVCountName: metax-tech.com/sgpu
    resourceVMemoryName: metax-tech.com/vmemory
    resourceVCoreName: metax-tech.com/vcore
  values:
    metaxResourceName: resourceVCountName
    metaxResourceMem: resourceVMemoryName
    metaxResourceCore: resourceVCoreName
    metaxsGPUTopologyAware: sgpuTopologyAware
  annotations:
    - hami.io/metax-gpu-devices-allocated
    - hami.io/metax-gpu-devices-to-allocate
    - hami.io/metax-sgpu-devices-allocated
    - hami.io/metax-sgpu-devices-to-allocate
    - metax-tech.com/gpu-devices-allocated
    - metax-tech.com/predicate-time
  patchesNodes: true
mthreads:
  resources:
    resourceCountName: mthreads.com/vgpu
    resourceMemoryName: mthreads.com/sgpu-memory
    resourceCoreName: mthreads.com/sgpu-core
  counted: [resourceMemoryName, resourceCoreName]
  annotations:
    - hami.io/mthreads-vgpu-devices-allocated
    - mthreads.com/gpu-index
    - mthreads.com/predicate-node
    - mthreads.com/predicate-time
vastai:
  resources: {resourceCountName: vastaitech.com/va}
  values: {vastaiResourceName: resourceCountName}
  annotations: [hami.io/Vastai-devices-allocated, hami.io/Vastai-devices-to-allocate]
  patchesNodes: true
