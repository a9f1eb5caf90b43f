# An inline request: the container gets a claim of its own, which ends with the pod.
apiVersion: v1
kind: Pod
metadata:
  name: inline
  labels: {app: inline}
spec:
  containers:
  - name: main
    image: gpupool-sample:dev
    resources:
      limits: {gpupool.io/memory: 10Gi, gpupool.io/compute: 60}
