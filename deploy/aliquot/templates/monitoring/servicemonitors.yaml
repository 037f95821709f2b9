{{- if .Values.prometheus.enabled }}
{{- range list (ternary "scheduler" "" .Values.scheduler.enabled) (ternary "agent" "" .Values.devicePlugin.enabled) | compact }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include (print "aliquot." .) $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "aliquot.labels" (list $ .) | fromYaml | merge (deepCopy $.Values.prometheus.labels) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "aliquot.selector" (list $ .) | nindent 6 }}
  endpoints:
    - port: monitor
      interval: {{ $.Values.prometheus.interval }}
      # namespace, pod and container are the tenant's, not those of the pod that reports it.
      honorLabels: true
{{- end }}
{{- end }}
