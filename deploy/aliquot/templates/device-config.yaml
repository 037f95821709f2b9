apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "aliquot.scheduler" . }}-device
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "aliquot.labels" (list $ "scheduler") | nindent 4 }}
data: {{- dict "device-config.yaml" (include "aliquot.deviceConfig" .) | toYaml | nindent 2 }}
