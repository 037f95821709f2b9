{{- $webhook := .Values.scheduler.admissionWebhook }}
{{- if and .Values.scheduler.enabled $webhook.enabled }}
{{- $ours := include "aliquot.wantsGpu" . }}
{{- if .Values.besideHami.enabled }}{{ $ours = printf "%s && (%s)" $ours (include "aliquot.mayHaveMoved" .) }}{{ end }}
{{- $ours = regexReplaceAll "\\s+" $ours " " }}
{{- $entries := list
  (dict "name" "gpu" "policy" $webhook.failurePolicy "seconds" 10 "when" $ours)
  (dict "name" "other" "policy" "Ignore" "seconds" 3) }}
{{- $annotations := deepCopy $webhook.annotations }}
{{- if .Values.scheduler.certManager.enabled }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace (include "aliquot.scheduler" .)) }}
{{- end }}
# GPU pods wait for the webhook, and all others pass without it. The second entry takes every pod: a
# later webhook may add or remove a GPU, and only an entry that was called before is called again.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "aliquot.webhook" . }}
  labels: {{- include "aliquot.labels" (list $ "scheduler") | nindent 4 }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
  {{- range $entries }}
  - name: {{ .name }}.aliquot.io
    failurePolicy: {{ .policy }}
    timeoutSeconds: {{ .seconds }}
    admissionReviewVersions: [v1]
    sideEffects: None
    # A later webhook may add a container.
    reinvocationPolicy: IfNeeded
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
      {{- if eq .name "other" }}
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/ephemeralcontainers], scope: Namespaced}
      {{- end }}
    clientConfig:
      {{- with $webhook.caBundle }}
      caBundle: {{ b64enc . }}
      {{- end }}
      {{- if $webhook.customURL.enabled }}
      url: {{ printf "https://%s:%d%s" $webhook.customURL.host (int64 $webhook.customURL.port) $webhook.customURL.path | quote }}
      {{- else }}
      service:
        name: {{ include "aliquot.scheduler" $ }}
        namespace: {{ $.Release.Namespace | quote }}
        port: {{ int64 $.Values.scheduler.service.httpPort }}
        path: /webhook
      {{- end }}
    {{- if $webhook.manageNamespaceSelector }}
    namespaceSelector:
      matchExpressions:
        - {key: hami.io/webhook, operator: NotIn, values: [ignore]}
    {{- end }}
    {{- if $webhook.podOptOut }}
    objectSelector:
      matchExpressions:
        - {key: hami.io/webhook, operator: NotIn, values: [ignore]}
    {{- end }}
    matchConditions:
      {{- with $webhook.whitelistNamespaces }}
      - name: not-whitelisted
        expression: {{ printf "!(request.namespace in %s)" (toJson .) | quote }}
      {{- end }}
      - name: not-part-of-aliquot
        expression: >-
          !(request.namespace == '{{ $.Release.Namespace }}' && has(object.spec.serviceAccountName) &&
          object.spec.serviceAccountName in ['{{ include "aliquot.scheduler" $ }}', '{{ include "aliquot.agent" $ }}'])
      {{- with .when }}
      - name: gpu-pods
        expression: {{ quote . }}
      {{- end }}
  {{- end }}
{{- end }}
