{{- if and .Values.dra.enabled .Values.admissionPolicy.enabled (semverCompare "<1.37.0-0" .Capabilities.KubeVersion.Version) }}
{{- $name := print (include "aliquot.name" .) "-distinct-cards" }}
# kube-scheduler can give a request the same card again and again, and 1.34 crashes once it has done
# so more often than the node has cards. distinctAttribute prevents that only for two devices, as it
# remembers just the last of each request (kubernetes/kubernetes#140438).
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
            c.count == 2 && variables.spec.devices.?constraints.orValue([]).exists(k,
              k.?distinctAttribute.orValue('') == 'gpu.aliquot.io/uuid' &&
              (size(k.?requests.orValue([])) == 0 ? size(variables.spec.devices.requests) == 1 :
                k.requests.all(name, name.split('/')[0] == r.name) &&
                (r.name in k.requests || !has(r.exactly) && r.name + '/' + dyn(c).name in k.requests)))))
      message: >-
        a claim for parts of several cards needs the constraint distinctAttribute: gpu.aliquot.io/uuid,
        and for more than two cards one request for each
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
