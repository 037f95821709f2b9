{{/* The other vendors that are switched on (files/vendors.yaml). */}}

{{/* Their sections of device-config.yaml, as far as values change them. */}}
{{- define "aliquot.vendorSections" -}}
{{- $sections := dict -}}
{{- range $name, $vendor := .Files.Get "files/vendors.yaml" | fromYaml -}}
  {{- $section := dict -}}
  {{- range $value, $key := $vendor.values -}}
    {{- with index $.Values $value }}{{ $_ := set $section $key . }}{{ end -}}
  {{- end -}}
  {{- if and $section (index $.Values.devices $name).enabled }}{{ $_ := set $sections $name $section }}{{ end -}}
{{- end -}}
{{- if .Values.devices.ascend.enabled -}}
  {{- $section := pick .Values.devices.ascend "hamiVnpuCore" "runtimeClassName" -}}
  {{- $_ := set $sections "vnpus" (set $section "overwriteEnv" .Values.scheduler.overwriteEnv) -}}
{{- end -}}
{{- with $sections }}{{ toYaml . }}{{ end -}}
{{- end }}

{{/*
As JSON: their `names`, all their `resources`, those of them that are `managed` by the extender alone,
their `annotations`, by user those that a plugin `mayWrite`, and whether the scheduler `patchesNodes`.
As NVIDIA's, the resources are read back from device-config.yaml.
*/}}
{{- define "aliquot.vendors" -}}
{{- $config := include "aliquot.readDeviceConfig" . | fromJson -}}
{{- $all := dict "names" list "resources" list "managed" list "annotations" list "mayWrite" dict "patchesNodes" false -}}
{{- range $name, $vendor := .Files.Get "files/vendors.yaml" | fromYaml -}}
{{- $chosen := index $.Values.devices $name -}}
{{- if $chosen.enabled -}}
  {{- $section := index $config ($vendor.section | default $name) | default dict -}}
  {{- $chips := list $section -}}
  {{- if kindIs "slice" $section }}{{ $chips = $section -}}
  {{- else if $section.configs }}{{ $chips = $section.configs -}}
  {{- else if $vendor.chips -}}
    {{- $chips = list -}}
    {{- range $vendor.chips }}{{ $chips = append $chips (dict "commonWord" .) }}{{ end -}}
  {{- end -}}
  {{- $annotations := list -}}
  {{- range $chip := $chips -}}
    {{- $word := $chip.commonWord | default "" -}}
    {{- range $key, $usual := $vendor.resources -}}
      {{- $resource := index $chip $key | default (replace "CHIP" $word $usual) -}}
      {{- $_ := set $all "resources" (append $all.resources $resource) -}}
      {{- if not (has $key ($vendor.counted | default list)) }}{{ $_ := set $all "managed" (append $all.managed $resource) }}{{ end -}}
    {{- end -}}
    {{- range $vendor.annotations }}{{ $annotations = append $annotations (replace "CHIP" $word .) }}{{ end -}}
  {{- end -}}
  {{- range $user := $chosen.users -}}
    {{- $_ := set $all.mayWrite $user (concat (index $all.mayWrite $user | default (list "hami.io/bind-phase")) $annotations) -}}
  {{- end -}}
  {{- $_ := set $all "names" (append $all.names $name) -}}
  {{- $_ := set $all "managed" (concat $all.managed ($chosen.customresources | default list) | uniq) -}}
  {{- $_ := set $all "annotations" (concat $all.annotations $annotations) -}}
  {{- if $vendor.patchesNodes }}{{ $_ := set $all "patchesNodes" true }}{{ end -}}
{{- end -}}
{{- end -}}
{{ toJson $all }}
{{- end }}
