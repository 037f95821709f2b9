{{- if and .Values.dra.enabled .Values.admissionPolicy.enabled }}
{{- $name := print (include "aliquot.name" .) "-own-slices" }}
# RBAC can only let the agents write every ResourceSlice. This holds each to its own driver's on its
# own node. Neither field can change in an update.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "aliquot.labels" (list $ "agent") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [resource.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [resourceslices], scope: "*"}
  matchConditions:
    - name: an-agent
      expression: request.userInfo.username == '{{ include "aliquot.user" (list $ "agent") }}'
  variables:
    - name: slice
      expression: "request.operation == 'DELETE' ? oldObject.spec : object.spec"
  validations:
    - expression: >-
        variables.slice.driver == 'gpu.aliquot.io' &&
        variables.slice.?nodeName.orValue('') in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
      reason: Forbidden
      message: an agent may change only its own node's slices of gpu.aliquot.io
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "aliquot.labels" (list $ "agent") | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
