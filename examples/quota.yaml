# The most that this namespace may hold at once. Claims beyond it wait.
apiVersion: gpupool.io/v1alpha1
kind: GPUQuota
metadata:
  name: team
spec:
  max: {memory: 16Gi, compute: 100, claims: 10}
