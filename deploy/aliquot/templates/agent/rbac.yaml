{{- if .Values.devicePlugin.enabled }}
{{- $name := include "aliquot.agent" . }}
{{- $labels := include "aliquot.labels" (list $ "agent") | nindent 4 }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- $labels }}
rules:
  {{- if .Values.scheduler.enabled }}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  {{- else }}
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
  {{- end }}
  {{- if .Values.dra.enabled }}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [get, list, watch, create, update, delete]}
  {{- end }}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  {{- if and .Values.scheduler.enabled .Values.besideHami.enabled }}
  # HAMi's scheduler waits for the plugin to mark the pods that it has served.
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- $labels }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
