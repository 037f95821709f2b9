{{/*
The stem of every object's name. It starts with "aliquot" because the API server calls webhooks in
the order of their names, and ours must claim a pod before hami-webhook sees it.
*/}}
{{- define "aliquot.name" -}}
{{- $name := ternary .Release.Name (print "aliquot-" .Release.Name) (hasPrefix "aliquot" .Release.Name) -}}
{{- if gt (len $name) 45 -}}
{{- printf "%s-%s" (trunc 36 $name) (sha256sum $name | trunc 8) | replace "." "-" -}}
{{- else -}}
{{- $name | replace "." "-" -}}
{{- end -}}
{{- end }}

{{- define "aliquot.scheduler" }}{{ include "aliquot.name" . }}-scheduler{{ end }}
{{- define "aliquot.agent" }}{{ include "aliquot.name" . }}-agent{{ end }}
{{- define "aliquot.webhook" }}{{ include "aliquot.name" . }}-webhook{{ end }}
{{- define "aliquot.tlsSecret" }}{{ include "aliquot.scheduler" . }}-tls{{ end }}
{{- define "aliquot.serviceHost" }}{{ include "aliquot.scheduler" . }}.{{ .Release.Namespace }}.svc{{ end }}

{{/* These take (list $ COMPONENT). */}}
{{- define "aliquot.selector" -}}
app.kubernetes.io/name: aliquot
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "aliquot.labels" -}}
{{ include "aliquot.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "aliquot.user" -}}
system:serviceaccount:{{ (first .).Release.Namespace }}:{{ include (print "aliquot." (last .)) (first .) }}
{{- end }}

{{- define "aliquot.image" -}}
{{- $registry := .Values.global.imageRegistry | default .Values.image.registry -}}
{{- $tag := .Values.image.tag | default .Values.global.imageTag | default .Chart.AppVersion -}}
{{ list $registry .Values.image.repository | compact | join "/" }}:{{ $tag }}
{{- end }}

{{- define "aliquot.kubeSchedulerImage" -}}
{{- $image := .Values.scheduler.kubeScheduler.image -}}
{{- $registry := .Values.global.imageRegistry | default $image.registry -}}
{{- $cluster := semver .Capabilities.KubeVersion.Version -}}
{{- $tag := $image.tag | default (printf "v%d.%d.%d" $cluster.Major $cluster.Minor $cluster.Patch) -}}
{{ list $registry $image.repository | compact | join "/" }}:{{ $tag }}
{{- end }}

{{- define "aliquot.pullSecrets" -}}
{{- $secrets := list -}}
{{- range .Values.global.imagePullSecrets -}}
{{- $secrets = append $secrets (ternary (dict "name" .) . (kindIs "string" .)) -}}
{{- end -}}
{{ toJson $secrets }}
{{- end }}
