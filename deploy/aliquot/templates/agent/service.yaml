{{- if .Values.devicePlugin.enabled }}
{{- $service := .Values.devicePlugin.service }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "aliquot.agent" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "aliquot.labels" (list $ "agent") | nindent 4 }}
spec:
  type: {{ $service.type }}
  {{- if eq $service.type "NodePort" }}
  # A node's port must give that node's figures.
  externalTrafficPolicy: Local
  {{- end }}
  selector: {{- include "aliquot.selector" (list $ "agent") | nindent 4 }}
  ports:
    - name: monitor
      protocol: TCP
      port: {{ int64 $service.httpPort }}
      targetPort: metrics
      {{- if eq $service.type "NodePort" }}
      nodePort: {{ int64 $service.httpPort }}
      {{- end }}
{{- end }}
