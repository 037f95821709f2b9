{{/* What several templates derive from the values. */}}

{{/* Who makes the webhook's certificate: "cert-manager", "scheduler" or "administrator". */}}
{{- define "aliquot.issuer" -}}
{{- if .Values.scheduler.certManager.enabled }}cert-manager
{{- else if .Values.scheduler.patch.enabled }}scheduler
{{- else }}administrator
{{- end }}
{{- end }}

{{- define "aliquot.deviceConfig" -}}
{{- $plugin := .Values.devicePlugin -}}
{{- with (index .Values "device-config").content -}}
{{ . }}
{{- else -}}
nvidia:
  resourceCountName: {{ .Values.resourceName | quote }}
  resourceMemoryName: {{ .Values.resourceMem | quote }}
  resourceMemoryPercentageName: {{ .Values.resourceMemPercentage | quote }}
  resourceCoreName: {{ .Values.resourceCores | quote }}
  resourcePriorityName: {{ .Values.resourcePriority | quote }}
  overwriteEnv: {{ .Values.scheduler.overwriteEnv }}
  {{- with .Values.devices.nvidia }}
  defaultMemory: {{ int64 .defaultMemory }}
  defaultCores: {{ int64 .defaultCores }}
  defaultGPUNum: {{ int64 .defaultGPUNum }}
  memoryFactor: {{ int64 .memoryFactor }}
  gpuCorePolicy: {{ .gpuCorePolicy }}
  {{- with .migProfileAllowlist }}
  migProfileAllowlist: {{ toJson . }}
  {{- end }}
  {{- if not (kindIs "invalid" .libCudaLogLevel) }}
  libCudaLogLevel: {{ int64 .libCudaLogLevel }}
  {{- end }}
  {{- end }}
  deviceSplitCount: {{ int64 $plugin.deviceSplitCount }}
  deviceMemoryScaling: {{ $plugin.deviceMemoryScaling }}
  deviceCoreScaling: {{ $plugin.deviceCoreScaling }}
  preConfiguredDeviceMemory: {{ int64 $plugin.preConfiguredDeviceMemory }}
  enableNumaTopology: {{ $plugin.enableNumaTopology }}
  runtimeClassName: {{ include "aliquot.runtimeClass" . | quote }}
{{- with include "aliquot.vendorSections" . }}
{{ . }}
{{- end }}
{{- end }}
{{- end }}

{{/* Simulated cards need no NVIDIA runtime. */}}
{{- define "aliquot.runtimeClass" -}}
{{- if not .Values.simulate }}{{ .Values.devicePlugin.runtimeClassName }}{{ end }}
{{- end }}

{{/*
The resource names as a JSON list, the priority last. They are read back from device-config.yaml,
so that kube-scheduler and the webhook agree with a file that the administrator replaced.
*/}}
{{- define "aliquot.resources" -}}
{{- $nvidia := (include "aliquot.readDeviceConfig" . | fromJson).nvidia -}}
{{- list
  ($nvidia.resourceCountName | default "nvidia.com/gpu")
  ($nvidia.resourceMemoryName | default "nvidia.com/gpumem")
  ($nvidia.resourceMemoryPercentageName | default "nvidia.com/gpumem-percentage")
  ($nvidia.resourceCoreName | default "nvidia.com/gpucores")
  ($nvidia.resourcePriorityName | default "nvidia.com/priority") | toJson -}}
{{- end }}

{{/* A map of labels as KEY=VALUE,... in the order of the keys. */}}
{{- define "aliquot.pairs" -}}
{{- $pairs := list -}}
{{- range $key, $value := . }}{{ $pairs = append $pairs (printf "%s=%s" $key $value) }}{{ end -}}
{{ join "," $pairs }}
{{- end }}
