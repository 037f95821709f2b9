{{- define "aliquot.nodeConfig" -}}
{{ .Values.devicePlugin.nodeConfiguration.config | default "{\"nodeconfig\": []}" }}
{{- end }}

{{/* NVIDIA's runtime gives the right to administer MIG only to a privileged container. */}}
{{- define "aliquot.mayUseMig" -}}
{{- $plugin := .Values.devicePlugin -}}
{{- $nodes := $plugin.nodeConfiguration -}}
{{- $wanted := or (ne $plugin.migStrategy "none") $nodes.externalConfigName (regexMatch "(?i)\\bmig\\b|devicemodes" ($nodes.config | default "")) -}}
{{- if and $wanted $plugin.securityContext.privileged }}yes{{ end -}}
{{- end }}

{{/* The labels of the agent's nodes, as JSON. A null takes a default label away. */}}
{{- define "aliquot.agentNodes" -}}
{{- $beside := .Values.besideHami -}}
{{- $labels := dict -}}
{{- range $key, $value := $beside.enabled | ternary $beside.nodeSelector .Values.devicePlugin.nvidiaNodeSelector -}}
{{- if kindIs "string" $value }}{{ $_ := set $labels $key $value }}{{ end -}}
{{- end -}}
{{ toJson $labels }}
{{- end }}

{{- define "aliquot.driverRoot" -}}
{{- if not .Values.simulate }}{{ with .Values.devicePlugin.nvidiaDriverRoot }}{{ clean . }}{{ end }}{{ end }}
{{- end }}

{{/* Not empty if the agent describes its cards in CDI specs. Simulated ones have nothing for that. */}}
{{- define "aliquot.cdi" -}}
{{- if and (or .Values.dra.enabled (contains "cdi-" .Values.devicePlugin.deviceListStrategy)) (not .Values.simulate) }}true{{ end }}
{{- end }}

{{/*
The host's folders that the agent writes, by volume name. The agent gives these paths to the
kubelet, so each is mounted where the host has it.
*/}}
{{- define "aliquot.hostFolders" -}}
library: {{ print .Values.global.gpuHookPath "/aliquot" | clean | quote }}
state: {{ clean .Values.devicePlugin.stateDir | quote }}
runtime: {{ clean .Values.devicePlugin.runtimeDir | quote }}
broker: /run/aliquot/broker
{{- end }}

{{- define "aliquot.agentArgs" -}}
{{- $plugin := .Values.devicePlugin -}}
{{- if .Values.scheduler.enabled -}}
- --device-plugin
{{- if .Values.dra.enabled }}
- --dra
- --offer-through={{ ternary "dra" "device-plugin" .Values.dra.byDefault }}
{{- end }}
{{- else -}}
- --dra
{{- end }}
- --config-file=/config/device-config.yaml
- --node-config-file=/node-config/config.json
- --kubelet-dir=/var/lib/kubelet
- {{ print "--hook-path=" (clean .Values.global.gpuHookPath) | quote }}
- {{ print "--state-dir=" (clean $plugin.stateDir) | quote }}
- {{ print "--runtime-dir=" (clean $plugin.runtimeDir) | quote }}
- --health-bind=:9393
- --metrics-bind-address=:9394
- --drain-timeout={{ int64 $plugin.drainSeconds }}
- --min-residency={{ int64 $plugin.minResidencySeconds }}
- --mig-strategy={{ $plugin.migStrategy }}
- --device-list-strategy={{ if and .Values.simulate (contains "cdi-" $plugin.deviceListStrategy) }}envvar{{ else }}{{ $plugin.deviceListStrategy }}{{ end }}
- --device-id-strategy={{ $plugin.deviceIDStrategy }}
- {{ ternary "--broker" "--no-broker" $plugin.broker }}
{{- with .Values.simulate }}
- --simulate={{ . }}
{{- else }}
- --device-discovery-strategy={{ $plugin.deviceDiscoveryStrategy }}
{{- with $plugin.nvidiaDevRoot }}
- {{ print "--nvidia-dev-root=" (clean .) | quote }}
{{- end }}
{{- range $value, $flag := dict "gdsEnabled" "--gds-enabled" "mofedEnabled" "--mofed-enabled" "gdrcopyEnabled" "--gdrcopy-enabled" }}
{{- if get $plugin $value }}
- {{ $flag }}
{{- end }}
{{- end }}
{{- end }}
{{- if or .Values.dra.enabled (include "aliquot.cdi" .) }}
- --cdi-spec-dir=/cdi
{{- end }}
{{- if include "aliquot.cdi" . }}
- --host-root=/host
{{- with $plugin.nvidiaHookPath }}
- {{ print "--nvidia-cdi-hook-path=" . | quote }}
{{- end }}
{{- end }}
{{- with include "aliquot.driverRoot" . }}
- {{ print "--nvidia-driver-root=" . | quote }}
- {{ print "--driver-root-ctr-path=" (print "/driver-parent/" (base .) | clean) | quote }}
{{- end }}
{{- if and $plugin.passDeviceSpecsEnabled (not .Values.simulate) }}
- --pass-device-specs
{{- end }}
{{- with .Values.enforcement.unenforcedNamespaces }}
- --unenforced-namespaces={{ join "," . }}
{{- end }}
{{- if .Values.enforcement.allowDisableControl }}
- --allow-disable-control
{{- end }}
{{- if .Values.besideHami.enabled }}
- --beside-hami
{{- end }}
{{- if .Values.legacyMetrics }}
- --legacy-metrics
{{- end }}
{{- range $plugin.extraArgs }}
- {{ . | quote }}
{{- end }}
{{- end }}
