{{- if .Values.dra.enabled }}
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: gpu.aliquot.io
  labels: {{- include "aliquot.labels" (list $ "agent") | nindent 4 }}
spec:
  selectors:
    - cel: {expression: "device.driver == 'gpu.aliquot.io'"}
{{- end }}
