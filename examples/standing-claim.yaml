# A standing claim: 3001 MiB and 17% of one card, held until the claim is deleted.
apiVersion: gpupool.io/v1alpha1
kind: GPUClaim
metadata:
  name: notebook
spec:
  limits: {memory: 3001Mi, compute: 17}
---
# Every pod with this label shares the slice. This one passes Pod Security "restricted".
apiVersion: v1
kind: Pod
metadata:
  name: notebook
  labels: {app: notebook, gpupool.io/claim: notebook}
spec:
  securityContext: {runAsNonRoot: true, runAsUser: 54321, seccompProfile: {type: RuntimeDefault}}
  containers:
  - name: main
    image: gpupool-sample:dev
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
