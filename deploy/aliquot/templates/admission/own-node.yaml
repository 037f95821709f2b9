{{- if and .Values.scheduler.enabled .Values.admissionPolicy.enabled .Values.devicePlugin.enabled }}
{{- $name := print (include "aliquot.name" .) "-own-node" }}
# RBAC can only let the agents patch every node. This holds each to the annotations of its own,
# which the API server knows from the pod's token.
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
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, pods], scope: "*"}
  matchConditions:
    - name: an-agent
      expression: request.userInfo.username == '{{ include "aliquot.user" (list $ "agent") }}'
  variables:
    - name: node
      expression: "request.resource.resource == 'nodes' ? object.metadata.name : dyn(object.spec).?nodeName.orValue('')"
  validations:
    - expression: >-
        variables.node in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
      reason: Forbidden
      message: an agent may change only its own node and that node's pods
    - expression: >-
        object.spec == oldObject.spec &&
        object.metadata.?labels.orValue({}) == oldObject.metadata.?labels.orValue({})
      reason: Forbidden
      message: an agent may change annotations, but no spec or label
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
