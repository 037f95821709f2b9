{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "aliquot.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "aliquot.labels" (list $ "dashboard") | fromYaml | merge (deepCopy .Values.dashboard.labels) | toYaml | nindent 4 }}
data:
  aliquot.json: | {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
