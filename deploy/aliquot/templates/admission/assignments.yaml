{{- if and .Values.scheduler.enabled .Values.admissionPolicy.enabled }}
{{- $name := print (include "aliquot.name" .) "-assignments" }}
{{- $users := prepend .Values.admissionPolicy.trustedUsers (include "aliquot.user" (list $ "scheduler")) }}
{{- if .Values.besideHami.enabled }}
{{- $users = concat $users (list (include "aliquot.user" (list $ "agent"))) .Values.besideHami.users }}
{{- end }}
{{- $vendors := include "aliquot.vendors" . | fromJson }}
# The agent grants what these annotations say, so only a scheduler may write them. No label or
# namespace is exempt.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "aliquot.labels" (list $ "scheduler") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      # Each of these can write a pod's annotations.
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/status, pods/binding, bindings]
        scope: "*"
  matchConditions:
    - name: not-a-scheduler
      expression: {{ printf "!(request.userInfo.username in %s)" (toJson $users) | quote }}
  variables:
    - name: after
      expression: "has(object.metadata.annotations) ? object.metadata.annotations : {}"
    - name: before
      expression: "oldObject != null && has(oldObject.metadata.annotations) ? oldObject.metadata.annotations : {}"
    - name: changed
      expression: >-
        ['hami.io/vgpu-devices-allocated', 'hami.io/vgpu-devices-to-allocate', 'hami.io/vgpu-node',
        'hami.io/vgpu-mig-allocations', 'hami.io/vgpu-time', 'hami.io/bind-time', 'hami.io/bind-phase',
        'aliquot.io/booked-swappable', 'aliquot.io/resize-status', 'aliquot.io/preemption'
        {{- range $vendors.annotations }}, {{ toJson . }}{{ end }}]
        .filter(key, key in variables.after
        ? !(key in variables.before) || variables.before[key] != variables.after[key]
        : key in variables.before)
        {{- with $vendors.mayWrite }}
        .filter(key, !(key in {{ toJson . }}[?request.userInfo.username].orValue([])))
        {{- end }}
  validations:
    - expression: size(variables.changed) == 0
      reason: Forbidden
      messageExpression: >-
        'metadata.annotations[' + variables.changed[0] + ']: only the GPU scheduler may set, change or remove it'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "aliquot.labels" (list $ "scheduler") | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
