{{- if .Values.scheduler.enabled }}
{{- $service := .Values.scheduler.service }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "aliquot.scheduler" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "aliquot.labels" (list $ "scheduler") | nindent 4 }}
spec:
  type: {{ $service.type }}
  selector: {{- include "aliquot.selector" (list $ "scheduler") | nindent 4 }}
  ports:
    - name: https
      protocol: TCP
      port: {{ int64 $service.httpPort }}
      targetPort: https
      {{- if eq $service.type "NodePort" }}
      nodePort: {{ int64 $service.schedulerPort }}
      {{- end }}
    - name: monitor
      protocol: TCP
      port: {{ int64 $service.monitorPort }}
      targetPort: metrics
      {{- if eq $service.type "NodePort" }}
      nodePort: {{ int64 $service.monitorPort }}
      {{- end }}
{{- end }}
