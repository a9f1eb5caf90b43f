apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gpupool-webhook
  namespace: {{ .Release.Namespace }}
  labels: {{- include "gpupool.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [gpupool-webhook-tls]
    verbs: [list, watch, update]
  # In case it is deleted. The policy gpupool-controller-has-one-secret confines this to the name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpupool-webhook
  labels: {{- include "gpupool.labels" . | nindent 4 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [gpupool]
    verbs: [list, watch, update]
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  - apiGroups: [gpupool.io]
    resources: [gpuclaims]
    verbs: [get]
  - apiGroups: [gpupool.io]
    resources: [gpuquotas]
    verbs: [list]
{{- range $kind := list "Role" "ClusterRole" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: gpupool-webhook
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace }}
  {{- end }}
  labels: {{- include "gpupool.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: gpupool-webhook}
subjects:
  - {kind: ServiceAccount, name: gpupool-controller, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
