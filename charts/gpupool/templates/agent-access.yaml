apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpupool-agent
  namespace: {{ .Release.Namespace }}
  labels: {{- include "gpupool.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpupool-agent
  labels: {{- include "gpupool.labels" . | nindent 4 }}
rules:
  - apiGroups: [gpupool.io]
    resources: [gpunodes]
    verbs: [list, watch, create]
  - apiGroups: [gpupool.io]
    resources: [gpunodes/status]
    verbs: [patch]
  # The Node's UID, for the GPUNode's owner.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpupool-agent
  labels: {{- include "gpupool.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpupool-agent}
subjects:
  - {kind: ServiceAccount, name: gpupool-agent, namespace: {{ .Release.Namespace }}}
---
# RBAC cannot tell one agent from another, but a pod's token names its node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gpupool-agent
  labels: {{- include "gpupool.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [gpupool.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [gpunodes, gpunodes/status]
  matchConditions:
    - name: by-an-agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:gpupool-agent'
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
  validations:
    - expression: object.metadata.name == variables.node
      reason: Forbidden
      message: an agent may write only the GPUNode of the node that its token names
    - expression: request.operation != 'CREATE' || !has(object.spec) || size(dyn(object.spec)) == 0
      reason: Forbidden
      message: an agent may create its GPUNode only with an empty spec
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gpupool-agent
  labels: {{- include "gpupool.labels" . | nindent 4 }}
spec:
  policyName: gpupool-agent
  validationActions: [Deny]
