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
---
# The webhook never sees a pod whose only request is misspelt or misplaced, and that pod would run
# with no GPU.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gpupool-unknown-keys
  labels: {{- include "gpupool.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ .Release.Namespace | quote }}]}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
      - apiGroups: [apps, batch]
        apiVersions: [v1]
        resources: [deployments, replicasets, statefulsets, daemonsets, jobs, cronjobs]
        operations: [CREATE, UPDATE]
  variables:
    - name: pod
      expression: >-
        request.kind.kind == 'Pod' ? dyn(object) :
        request.kind.kind == 'CronJob' ? dyn(object).spec.jobTemplate.spec.template :
        dyn(object).spec.template
    - name: unknown
      expression: >-
        (variables.pod.?metadata.?labels.orValue({}).map(key, string(key)) +
         variables.pod.?metadata.?annotations.orValue({}).map(key, string(key)))
        .filter(key, key.startsWith('gpupool.io/') && !(key in ['gpupool.io/claim',
          'gpupool.io/containers', 'gpupool.io/spec', 'gpupool.io/requests']))
    - name: outer
      expression: >-
        request.kind.kind == 'CronJob' ? [dyn(object), dyn(object).spec.jobTemplate] : [dyn(object)]
    - name: misplaced
      expression: >-
        ['gpupool.io/claim', 'gpupool.io/spec', 'gpupool.io/containers'].filter(key,
          variables.outer.exists(outer, key in outer.?metadata.?labels.orValue({}) ||
                                        key in outer.?metadata.?annotations.orValue({})) &&
          !(key in variables.pod.?metadata.?labels.orValue({})) &&
          !(key in variables.pod.?metadata.?annotations.orValue({})))
  validations:
    - expression: size(variables.misplaced) == 0
      messageExpression: >-
        variables.misplaced[0] + ' has no effect on the ' + request.kind.kind + ' itself: move it to ' +
        (request.kind.kind == 'CronJob' ? 'spec.jobTemplate.' : '') + 'spec.template.metadata'
    - expression: size(variables.unknown) == 0
      messageExpression: >-
        variables.unknown[0] + ' has no effect: a pod takes the label gpupool.io/claim, and the ' +
        'annotations gpupool.io/containers and gpupool.io/spec'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gpupool-unknown-keys
  labels: {{- include "gpupool.labels" . | nindent 4 }}
spec:
  policyName: gpupool-unknown-keys
  validationActions: [Warn]
