{{- if and .Values.prometheus.enabled .Values.prometheus.alerts }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "aliquot.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "aliquot.labels" (list $ "alerts") | fromYaml | merge (deepCopy .Values.prometheus.labels) | toYaml | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
