{{- if .Values.scheduler.enabled }}
{{- $issuer := include "aliquot.issuer" . }}
{{- $name := include "aliquot.scheduler" . }}
{{- $labels := include "aliquot.labels" (list $ "scheduler") | nindent 4 }}
{{- if eq $issuer "scheduler" }}
# The scheduler fills this in. It is rendered so that the scheduler needs no right to create
# Secrets, and so that it goes with the release.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "aliquot.tlsSecret" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels }}
type: Opaque
{{- else if eq $issuer "cert-manager" }}
# An authority that outlives the serving certificate, so that a renewal leaves caBundle valid.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-root
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  secretName: {{ $name }}-ca
  duration: 87600h0m0s
  privateKey: {rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ $name }}-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels }}
spec:
  secretName: {{ include "aliquot.tlsSecret" . }}
  issuerRef: {kind: Issuer, name: {{ $name }}}
  dnsNames:
    - {{ include "aliquot.serviceHost" . }}
  {{- with .Values.scheduler.admissionWebhook.customURL }}
  {{- if and .enabled (regexMatch "^[0-9.]+$" .host) }}
  ipAddresses: [{{ .host | quote }}]
  {{- else if .enabled }}
    - {{ .host | quote }}
  {{- end }}
  {{- end }}
{{- end }}
{{- end }}
