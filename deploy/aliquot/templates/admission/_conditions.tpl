{{/* CEL over a pod that has its defaults but has not been validated yet. */}}

{{- define "aliquot.wantsGpu" -}}
{{- $amounts := include "aliquot.resources" . | fromJsonArray | initial -}}
{{- $amounts = concat $amounts (include "aliquot.vendors" . | fromJson).resources | toJson -}}
[object.spec.?containers.orValue(null), object.spec.?initContainers.orValue(null)].exists(containers,
  containers != null && containers.exists(c,
    [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].exists(amounts,
      {{ $amounts }}.exists(name, name in amounts && string(amounts[name]) != '0'))))
{{- end }}

{{/*
Beside HAMi: true of every pod that the webhook would claim, and of few others, so that HAMi's pods
do not depend on our webhook.
*/}}
{{- define "aliquot.mayHaveMoved" -}}
{{- $pool := toJson .Values.besideHami.nodeSelector -}}
object.spec.schedulerName == '{{ .Values.schedulerName }}' ||
{{ $pool }}.exists(key, object.spec.?nodeSelector[?key].orValue('') == {{ $pool }}[key]) ||
object.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms
  .orValue([]).exists(term, term.?matchExpressions.orValue([]).exists(rule,
    rule.key in {{ $pool }} && {{ $pool }}[rule.key] in rule.?values.orValue([])))
{{- end }}
