{{- if and .Values.devicePlugin.enabled (not .Values.devicePlugin.nodeConfiguration.externalConfigName) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "aliquot.agent" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "aliquot.labels" (list $ "agent") | nindent 4 }}
data: {{- dict "config.json" (include "aliquot.nodeConfig" .) | toYaml | nindent 2 }}
{{- end }}
