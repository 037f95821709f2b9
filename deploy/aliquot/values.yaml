# docs/configuration.md describes each value. Those that HAMi's chart also has keep its names.

# Gives each selected node simulated cards, such as 2x24GiB or 2xA100, in place of real ones.
simulate: ""

image:
  registry: localhost
  repository: aliquot
  tag: "" # The chart's appVersion.
  pullPolicy: IfNotPresent

global:
  imageRegistry: "" # For both images.
  imageTag: ""
  imagePullSecrets: []
  gpuHookPath: /usr/local

schedulerName: aliquot-scheduler
resourceName: nvidia.com/gpu
resourceMem: nvidia.com/gpumem
resourceMemPercentage: nvidia.com/gpumem-percentage
resourceCores: nvidia.com/gpucores
resourcePriority: nvidia.com/priority
legacyMetrics: false

enforcement:
  unenforcedNamespaces: []
  allowDisableControl: false
  infrastructureNamespaces: [kube-system, gpu-operator, nvidia-gpu-operator]

admissionPolicy:
  enabled: true
  trustedUsers: []

# Serves one pool of nodes while HAMi serves the rest (docs/migration.md).
besideHami:
  enabled: false
  nodeSelector: {}
  users:
    - system:serviceaccount:kube-system:hami-scheduler
    - system:serviceaccount:kube-system:hami-device-plugin

device-config:
  content: "" # Replaces the whole of device-config.yaml.

devices:
  nvidia:
    gpuCorePolicy: default
    libCudaLogLevel: null
    defaultMemory: 0
    defaultCores: 0
    defaultGPUNum: 1
    memoryFactor: 1
    migProfileAllowlist: []
  # Served by their vendors' own device plugins, which run as `users` (docs/vendors.md).
  amd: {enabled: false, users: []}
  ascend:
    enabled: false
    users: ["system:serviceaccount:kube-system:hami-ascend"]
    hamiVnpuCore: false
    runtimeClassName: ""
  awsneuron: {enabled: false, users: []}
  biren: {enabled: false, users: ["system:serviceaccount:biren-gpu:device-plugin-sa"]}
  cambricon: {enabled: false, users: ["system:serviceaccount:kube-system:cambricon-device-plugin"]}
  enflame: {enabled: false, users: ["system:serviceaccount:kube-system:gcushare-device-plugin"]}
  hygon: {enabled: false, users: ["system:serviceaccount:kube-system:dcu-device-plugin"]}
  iluvatar: {enabled: false, users: []}
  kunlun: {enabled: false, users: []}
  metax: {enabled: false, users: []}
  mthreads: {enabled: false, users: []}
  vastai: {enabled: false, users: []}

# Lets the stock scheduler place slices for ResourceClaims (docs/dra.md).
dra:
  enabled: false
  byDefault: true # For nodes whose own settings name no offerthrough.
  registryPath: "" # plugins_registry, beside devicePlugin.pluginPath.

scheduler:
  enabled: true # If false, cards are offered through DRA alone.
  replicas: 2
  leaderElect: true
  defaultSchedulerPolicy:
    nodeSchedulerPolicy: binpack
    gpuSchedulerPolicy: spread
  swapFactor: 3 # How many times over swappable pods may book the memory that the others leave.
  preemption: true # Evicts pods of lower priority to make room on a card.
  overwriteEnv: true # Hides the cards from containers that ask for none.
  forceOverwriteDefaultScheduler: true
  nodeLabelSelector: {}
  requireAgent: true
  clientCAConfigMap: ""
  kubeScheduler:
    enabled: true
    image:
      registry: registry.k8s.io
      repository: kube-scheduler
      tag: "" # The cluster's version, without a vendor's suffix.
      pullPolicy: IfNotPresent
    qps: 500
    burst: 1000
    percentageOfNodesToScore: 100
    extenderWeight: 1
    extraArgs: []
    resources:
      requests: {cpu: 100m, memory: 128Mi}
  extender:
    extraArgs: []
    resources:
      requests: {cpu: 100m, memory: 64Mi}
  admissionWebhook:
    enabled: true
    failurePolicy: Fail # For GPU pods. Other pods are never refused for want of the webhook.
    whitelistNamespaces: []
    manageNamespaceSelector: true # Turn off where the platform rewrites it, as AKS does.
    podOptOut: false
    annotations: {}
    caBundle: ""
    customURL:
      enabled: false
      host: 127.0.0.1
      port: 31998
      path: /webhook
  patch:
    enabled: true # The scheduler makes and renews its own certificate.
  certManager:
    enabled: false
  service:
    type: ClusterIP
    httpPort: 443
    schedulerPort: 31998
    monitorPort: 31993
  priorityClassName: system-cluster-critical
  nodeSelector: {}
  tolerations: []
  affinity: {}
  podAnnotations: {}
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    seccompProfile: {type: RuntimeDefault}

devicePlugin:
  enabled: true
  broker: true
  deviceSplitCount: 10
  deviceMemoryScaling: 1
  deviceCoreScaling: 1
  preConfiguredDeviceMemory: 0
  enableNumaTopology: false
  disablecorelimit: false
  migStrategy: none
  deviceListStrategy: envvar
  deviceIDStrategy: uuid
  deviceDiscoveryStrategy: auto
  passDeviceSpecsEnabled: false
  gdsEnabled: false
  mofedEnabled: false
  gdrcopyEnabled: false
  runtimeClassName: ""
  createRuntimeClass: false
  nodeConfiguration:
    config: ""
    externalConfigName: ""
  nvidiaDriverRoot: ""
  nvidiaDevRoot: ""
  nvidiaHookPath: "" # /usr/bin/nvidia-ctk.
  cdiSpecDir: /var/run/cdi
  pluginPath: /var/lib/kubelet/device-plugins
  podResourcesPath: "" # Beside pluginPath.
  libPath: ""
  stateDir: /var/lib/aliquot
  runtimeDir: /run/aliquot/tenants # Not in /dev/shm, which pods with hostIPC can write.
  drainSeconds: 20
  # How long a swappable container stays on its card before it can be parked (docs/parking.md).
  minResidencySeconds: 10
  extraArgs: []
  extraEnvs: []
  service:
    type: ClusterIP
    httpPort: 31992
  nvidiaNodeSelector:
    gpu: "on"
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  affinity: {}
  podAnnotations: {}
  priorityClassName: system-node-critical
  updateStrategy:
    type: RollingUpdate # With no maxSurge: a node has room for one agent.
    rollingUpdate: {maxUnavailable: 10%}
  securityContext:
    privileged: true
    readOnlyRootFilesystem: true
  resources:
    requests: {cpu: 20m, memory: 64Mi}

# ServiceMonitors and alerts, for the Prometheus Operator.
prometheus:
  enabled: false
  interval: 15s
  labels: {}
  alerts: true

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
