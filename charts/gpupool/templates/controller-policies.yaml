# The compare-and-swap on a GPUNode fences that one node. This fences them all, so that a deposed
# leader cannot pass a quota by granting on another.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gpupool-ledger-writer
  labels: {{- include "gpupool.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: coordination.k8s.io/v1, kind: Lease}
  matchConstraints:
    resourceRules:
    - apiGroups: [gpupool.io]
      apiVersions: ["*"]
      resources: [gpunodes]
      operations: [UPDATE]
  matchConditions:
  - name: by-the-controller
    expression: request.userInfo.username == "{{ include "gpupool.controllerUser" . }}"
  validations:
  - expression: object.?spec.?writer.orValue("") == params.?spec.?holderIdentity.orValue("nobody")
    message: only the controller that holds the lease may write the ledger
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gpupool-ledger-writer
  labels: {{- include "gpupool.labels" . | nindent 4 }}
spec:
  policyName: gpupool-ledger-writer
  validationActions: [Deny]
  paramRef:
    name: gpupool-controller
    namespace: {{ .Release.Namespace }}
    # The parameter is looked up before the conditions are, and others must not depend on the lease.
    parameterNotFoundAction: Allow
---
# A handle is ours because nobody else can create one.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gpupool-handles
  labels: {{- include "gpupool.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [resource.k8s.io]
      apiVersions: ["*"]
      resources: [resourceclaims]
      operations: [CREATE]
  validations:
  - expression: >-
      !object.metadata.name.matches('^gpupool-[a-z0-9]{16}$') ||
      request.userInfo.username == "{{ include "gpupool.controllerUser" . }}"
    message: only gpupool creates ResourceClaims with such a name; ask for GPUs with a GPUClaim
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gpupool-handles
  labels: {{- include "gpupool.labels" . | nindent 4 }}
spec:
  policyName: gpupool-handles
  validationActions: [Deny]
