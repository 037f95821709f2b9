{{/*
The settings in a file, as JSON, from (list NAME TEXT). It reads what the programs read: Helm alone
would stop at a comment in JSON, and take an empty first document for the whole file.
*/}}
{{- define "aliquot.readFile" -}}
{{- $name := index . 0 -}}
{{- $text := regexReplaceAll "\r*\n|\r" (index . 1 | default "" | replace "\ufeff" "") "\n" -}}
{{- if regexMatch `^\s*[{/]` $text -}}
  {{- $string := `("(?:\\.|[^"\\])*")` -}}
  {{- $json := regexReplaceAll (print $string `|//.*|/\*(?s:.*?)\*/`) $text "${1}" -}}
  {{- $json = regexReplaceAll (print $string `|,(\s*[]}])`) $json "${1}${2}" | fromJson -}}
  {{- /* YAML may start with a bracket too. */ -}}
  {{- if not $json.Error }}{{ $text = toYaml $json }}{{ end -}}
{{- end -}}
{{- $documents := list -}}
{{- range regexSplit `(?m)^(---|\.\.\.)([ \t]|$)` $text -1 -}}
  {{- if regexMatch `(?m)^[ \t]*[^#%\s]` . }}{{ $documents = append $documents . }}{{ end -}}
{{- end -}}
{{- if gt (len $documents) 1 }}{{ fail (print $name ": has a second document") }}{{ end -}}
{{- $settings := first $documents | default "{}" | fromYaml -}}
{{- with $settings.Error }}{{ fail (print $name ": " .) }}{{ end -}}
{{ toJson $settings }}
{{- end }}

{{/* device-config.yaml as JSON, whether the values make it or replace it. */}}
{{- define "aliquot.readDeviceConfig" -}}
{{- $config := include "aliquot.readFile" (list "device-config.content" (include "aliquot.deviceConfig" .)) -}}
{{- if not (kindIs "map" (fromJson $config).nvidia) }}{{ fail "device-config.content: nvidia is missing" }}{{ end -}}
{{ $config }}
{{- end }}
