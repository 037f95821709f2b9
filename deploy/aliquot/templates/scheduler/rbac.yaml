{{- if .Values.scheduler.enabled }}
{{- $name := include "aliquot.scheduler" . }}
{{- $labels := include "aliquot.labels" (list $ "scheduler") | nindent 4 }}
{{- $subjects := dict "kind" "ServiceAccount" "name" $name "namespace" .Release.Namespace | list | toJson }}
{{- $issues := eq (include "aliquot.issuer" .) "scheduler" }}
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
  - {apiGroups: [""], resources: [nodes, resourcequotas], verbs: [list, watch]}
  {{- if (include "aliquot.vendors" . | fromJson).patchesNodes }}
  # For the locks and handshakes of other vendors' plugins.
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
  {{- end }}
  # A patch wakes a waiting pod, resizes a bound one, or adds HAMi's node label to it.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [pods/binding], verbs: [create]}
  {{- if .Values.scheduler.preemption }}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  {{- end }}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  {{- if and $issues .Values.scheduler.admissionWebhook.enabled }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ include "aliquot.webhook" . }}]
    verbs: [get, list, watch, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}]
    verbs: [get, list, watch, update]
  {{- if $issues }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "aliquot.tlsSecret" . }}]
    verbs: [get, list, watch, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: {{ $subjects }}
{{- $roles := dict $name $name }}
{{- if .Values.scheduler.kubeScheduler.enabled }}
{{- /* What kube-scheduler reads changes with its version, and the cluster's own roles follow that. */}}
{{- $_ := set $roles (print $name "-kube") "system:kube-scheduler" }}
{{- $_ := set $roles (print $name "-volume") "system:volume-scheduler" }}
{{- end }}
{{- range $binding, $role := $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $binding }}
  labels: {{- $labels }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role | quote }}}
subjects: {{ $subjects }}
{{- end }}
{{- end }}
