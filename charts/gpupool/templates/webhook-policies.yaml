# A policy runs in the API server, so pods can still be updated while the controller is down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gpupool-pod-request-is-fixed
  labels: {{- include "gpupool.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
  validations:
    - expression: >-
        object.metadata.?labels[?'gpupool.io/claim'] ==
        oldObject.metadata.?labels[?'gpupool.io/claim']
      reason: Forbidden
      message: the label gpupool.io/claim cannot be added, changed or removed once a pod exists
    {{- range list "containers" "spec" "requests" }}
    - expression: >-
        object.metadata.?annotations[?'gpupool.io/{{ . }}'] ==
        oldObject.metadata.?annotations[?'gpupool.io/{{ . }}']
      reason: Forbidden
      message: the annotation gpupool.io/{{ . }} cannot be added, changed or removed once a pod exists
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gpupool-pod-request-is-fixed
  labels: {{- include "gpupool.labels" . | nindent 4 }}
spec:
  policyName: gpupool-pod-request-is-fixed
  validationActions: [Deny]
---
# RBAC cannot confine `create` to a name, and a Secret of another type could yield a token.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gpupool-controller-has-one-secret
  labels: {{- include "gpupool.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE]}
  matchConditions:
    - name: is-the-controller
      expression: >-
        request.userInfo.username ==
        'system:serviceaccount:{{ .Release.Namespace }}:gpupool-controller'
  validations:
    - expression: object.metadata.name == 'gpupool-webhook-tls' && object.type == 'Opaque'
      reason: Forbidden
      message: the controller may create only the Opaque Secret gpupool-webhook-tls
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gpupool-controller-has-one-secret
  labels: {{- include "gpupool.labels" . | nindent 4 }}
spec:
  policyName: gpupool-controller-has-one-secret
  validationActions: [Deny]
