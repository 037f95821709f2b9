{{- if .Values.devicePlugin.createRuntimeClass }}
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: {{ .Values.devicePlugin.runtimeClassName | quote }}
  labels: {{- include "aliquot.labels" (list $ "agent") | nindent 4 }}
handler: nvidia
{{- end }}
