{{- if and (contains "-gke" .Capabilities.KubeVersion.Version) (ne .Release.Namespace "kube-system") }}
# GKE admits pods of these priority classes only where a quota names them.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: {{ include "aliquot.name" . }}-critical-pods
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "aliquot.labels" (list $ "agent") | nindent 4 }}
spec:
  hard: {pods: 1M}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-cluster-critical, system-node-critical]}
{{- end }}
