# Added to Kubernetes' standard roles. Tenants manage their claims, and only read quotas and pools.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpupool-view
  labels:
    {{- include "gpupool.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [gpupool.io]
  resources: [gpuclaims, gpuquotas, gpupools]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpupool-edit
  labels:
    {{- include "gpupool.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [gpupool.io]
  resources: [gpuclaims]
  verbs: [create, update, patch, delete, deletecollection]
---
# Pools belong to no namespace, so a tenant's RoleBinding cannot reach them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpupool-view-pools
  labels: {{- include "gpupool.labels" . | nindent 4 }}
rules:
- apiGroups: [gpupool.io]
  resources: [gpupools]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpupool-view-pools
  labels: {{- include "gpupool.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpupool-view-pools}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: system:authenticated}
