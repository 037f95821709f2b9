{{- if and .Values.dra.enabled .Values.admissionPolicy.enabled (semverCompare "<1.35.0-0" .Capabilities.KubeVersion.Version) }}
{{- $name := print (include "aliquot.name" .) "-distinct-cards" }}
# kube-scheduler 1.34 can give a request the same card again and again, and crashes once it has done
# so more often than the node has cards.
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
      - {apiGroups: [resource.k8s.io], apiVersions: [v1], operations: [CREATE], resources: [resourceclaims, resourceclaimtemplates], scope: "*"}
  variables:
    - name: spec
      expression: "request.resource.resource == 'resourceclaims' ? dyn(object.spec) : dyn(object.spec).spec"
  validations:
    - expression: >-
        variables.spec.?devices.?requests.orValue([]).all(r,
          (has(r.exactly) ? [r.exactly] : r.?firstAvailable.orValue([])).all(c,
            c.deviceClassName != 'gpu.aliquot.io' || c.?count.orValue(1) == 1 ||
            !c.?capacity.?requests.?memory.hasValue() ||
            variables.spec.devices.?constraints.orValue([]).exists(k,
              k.?distinctAttribute.orValue('') == 'gpu.aliquot.io/uuid' &&
              (size(k.?requests.orValue([])) == 0 || r.name in k.requests))))
      message: >-
        a request for parts of several cards needs the constraint distinctAttribute: gpu.aliquot.io/uuid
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
