{{/* Values that contradict each other. values.schema.json checks each one alone. */}}
{{- $scheduler := .Values.scheduler }}
{{- $plugin := .Values.devicePlugin }}

{{- if and (gt (int $scheduler.replicas) 1) (not (and $scheduler.leaderElect $scheduler.kubeScheduler.enabled)) }}
{{- fail "scheduler.replicas must be 1 without scheduler.leaderElect or scheduler.kubeScheduler.enabled: two schedulers could book the same memory" }}
{{- end }}

{{- if not (or $scheduler.kubeScheduler.enabled $scheduler.clientCAConfigMap) }}
{{- fail "scheduler.kubeScheduler.enabled=false needs scheduler.clientCAConfigMap: your kube-scheduler must show a certificate to bind pods" }}
{{- end }}

{{- if and $scheduler.admissionWebhook.caBundle (ne (include "aliquot.issuer" .) "administrator") }}
{{- fail "scheduler.admissionWebhook.caBundle would be overwritten: turn off scheduler.patch.enabled and scheduler.certManager.enabled" }}
{{- end }}

{{- if and $scheduler.kubeScheduler.enabled (eq .Values.schedulerName "default-scheduler") }}
{{- fail "schedulerName cannot be default-scheduler, which is the cluster's own" }}
{{- end }}

{{- if .Values.besideHami.enabled }}
{{- if not .Values.besideHami.nodeSelector }}
{{- fail "besideHami.enabled needs besideHami.nodeSelector: the labels of the nodes that have moved" }}
{{- end }}
{{- if eq .Values.schedulerName "hami-scheduler" }}
{{- fail "schedulerName cannot be hami-scheduler while besideHami.enabled: HAMi still answers to it" }}
{{- end }}
{{- end }}

{{- if and (not $scheduler.enabled) (not (and .Values.dra.enabled .Values.dra.byDefault)) }}
{{- fail "scheduler.enabled=false needs dra.enabled and dra.byDefault: only Aliquot's scheduler can place the device plugin's pods" }}
{{- end }}

{{- if .Values.dra.enabled }}
{{- if not $plugin.enabled }}
{{- fail "dra.enabled needs devicePlugin.enabled: the DRA driver is part of the agent" }}
{{- end }}
{{- if semverCompare "<1.34.0-0" .Capabilities.KubeVersion.Version }}
{{- fail "dra.enabled needs Kubernetes 1.34 or later" }}
{{- end }}
{{- end }}

{{- if and $plugin.createRuntimeClass (not $plugin.runtimeClassName) }}
{{- fail "devicePlugin.createRuntimeClass needs devicePlugin.runtimeClassName" }}
{{- end }}

{{- if and $plugin.libPath (ne (dir (clean $plugin.libPath)) (clean .Values.global.gpuHookPath)) }}
{{- fail (printf "devicePlugin.libPath must be directly under global.gpuHookPath: set that to %s" (dir (clean $plugin.libPath))) }}
{{- end }}

{{- $_ := include "aliquot.readFile" (list "devicePlugin.nodeConfiguration.config" $plugin.nodeConfiguration.config) }}

{{- range $name := (include "aliquot.vendors" . | fromJson).names }}
{{- if and $.Values.admissionPolicy.enabled (not (index $.Values.devices $name).users) }}
{{- fail (printf "devices.%s.users must name its device plugin's account, as system:serviceaccount:NAMESPACE:NAME: no other may mark a pod as served" $name) }}
{{- end }}
{{- end }}
