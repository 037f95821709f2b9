{{- if and .Values.scheduler.enabled .Values.scheduler.kubeScheduler.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "aliquot.scheduler" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "aliquot.labels" (list $ "scheduler") | nindent 4 }}
data:
  config.yaml: | {{- include "aliquot.kubeSchedulerConfig" . | nindent 4 }}
{{- end }}
