{{- if and .Values.prometheus.enabled .Values.prometheus.alerts }}
{{- $alerts := .Files.Get "files/alerts.yaml" | fromYaml }}
{{- range $group := $alerts.groups }}
{{- range $group.rules }}
{{- if and (eq .alert "AliquotSchedulerDown") (not $.Values.scheduler.enabled) }}
{{- $_ := set $group "rules" (without $group.rules .) }}
{{- end }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "aliquot.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "aliquot.labels" (list $ "alerts") | fromYaml | merge (deepCopy .Values.prometheus.labels) | toYaml | nindent 4 }}
spec: {{- $alerts | toYaml | nindent 2 }}
{{- end }}
