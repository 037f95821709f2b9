{{- define "aliquot.kubeSchedulerConfig" -}}
{{- $kube := .Values.scheduler.kubeScheduler -}}
{{- $names := list .Values.schedulerName -}}
{{- if not .Values.besideHami.enabled }}{{ $names = append $names "hami-scheduler" | uniq }}{{ end -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
enableProfiling: false
clientConnection:
  qps: {{ int64 $kube.qps }}
  burst: {{ int64 $kube.burst }}
leaderElection:
  leaderElect: {{ .Values.scheduler.leaderElect }}
  resourceName: {{ include "aliquot.scheduler" . }}
  resourceNamespace: {{ .Release.Namespace | quote }}
# The extender sees only the nodes that kube-scheduler picked. With a sample, the policy cannot
# choose among all, and a pod may need several tries to meet the node that has room.
percentageOfNodesToScore: {{ int64 $kube.percentageOfNodesToScore }}
profiles:
  {{- range $names }}
  - schedulerName: {{ . | quote }}
    # These scorers, and the default spreading of replicas, would outvote the GPU policy without
    # the pod having asked for them.
    plugins:
      score:
        disabled:
          - name: NodeResourcesFit
          - name: NodeResourcesBalancedAllocation
          - name: ImageLocality
    pluginConfig:
      - name: PodTopologySpread
        args:
          defaultingType: List
  {{- end }}
extenders:
  - urlPrefix: http://127.0.0.1:8080
    filterVerb: filter
    prioritizeVerb: prioritize
    bindVerb: bind
    nodeCacheCapable: true
    weight: {{ int64 $kube.extenderWeight }}
    httpTimeout: 30s
    managedResources:
      {{- range concat (include "aliquot.resources" . | fromJsonArray) (include "aliquot.vendors" . | fromJson).managed }}
      - {name: {{ . | quote }}, ignoredByScheduler: true}
      {{- end }}
{{- end }}

{{- define "aliquot.extenderArgs" -}}
{{- $scheduler := .Values.scheduler -}}
{{- $webhook := $scheduler.admissionWebhook -}}
- --http_bind=127.0.0.1:8080
- --webhook-bind=:8443
- --metrics-bind-address=:9395
- --page-bind=127.0.0.1:9396
- --device-config-file=/config/device-config.yaml
- --scheduler-name={{ .Values.schedulerName }}
- --node-scheduler-policy={{ $scheduler.defaultSchedulerPolicy.nodeSchedulerPolicy }}
- --gpu-scheduler-policy={{ $scheduler.defaultSchedulerPolicy.gpuSchedulerPolicy }}
- --swap-factor={{ $scheduler.swapFactor }}
- --preemption={{ $scheduler.preemption }}
- --force-overwrite-default-scheduler={{ $scheduler.forceOverwriteDefaultScheduler }}
- {{ print "--hook-path=" (clean .Values.global.gpuHookPath) | quote }}
{{- if and $scheduler.leaderElect $scheduler.kubeScheduler.enabled }}
- --leader-elect
- --leader-elect-resource-name={{ include "aliquot.scheduler" . }}
- --leader-elect-resource-namespace={{ .Release.Namespace }}
{{- end }}
{{- if eq (include "aliquot.issuer" .) "scheduler" }}
- --tls-secret={{ include "aliquot.tlsSecret" . }}
- --tls-dns-name={{ include "aliquot.serviceHost" . }}
{{- if $webhook.customURL.enabled }}
- {{ print "--tls-dns-name=" $webhook.customURL.host | quote }}
{{- end }}
{{- if $webhook.enabled }}
- --webhook-configuration={{ include "aliquot.webhook" . }}
{{- end }}
{{- else }}
- --cert_file=/tls/tls.crt
- --key_file=/tls/tls.key
{{- end }}
{{- if $scheduler.clientCAConfigMap }}
- --client-ca-file=/client-ca/ca.crt
{{- end }}
{{- with $scheduler.nodeLabelSelector }}
- {{ print "--node-label-selector=" (include "aliquot.pairs" .) | quote }}
{{- end }}
{{- with .Values.enforcement.infrastructureNamespaces }}
- --infrastructure-namespaces={{ join "," . }}
{{- end }}
{{- with .Values.enforcement.unenforcedNamespaces }}
- --unenforced-namespaces={{ join "," . }}
{{- end }}
{{- if .Values.enforcement.allowDisableControl }}
- --allow-disable-control
{{- end }}
{{- if or $scheduler.requireAgent .Values.besideHami.enabled }}
- --require-agent
{{- end }}
{{- if .Values.besideHami.enabled }}
- --beside-hami
- {{ print "--claim-node-selector=" (include "aliquot.pairs" .Values.besideHami.nodeSelector) | quote }}
{{- end }}
{{- with (include "aliquot.vendors" . | fromJson).names }}
- --vendors={{ join "," . }}
{{- end }}
{{- if .Values.legacyMetrics }}
- --legacy-metrics
{{- end }}
{{- range $scheduler.extender.extraArgs }}
- {{ . | quote }}
{{- end }}
{{- end }}

{{- define "aliquot.unprivileged" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}
