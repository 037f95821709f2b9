{{- if and .Values.scheduler.enabled (gt (int .Values.scheduler.replicas) 1) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "aliquot.scheduler" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "aliquot.labels" (list $ "scheduler") | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "aliquot.selector" (list $ "scheduler") | nindent 6 }}
{{- end }}
