# The class of every handle. No ResourceSlice matches it, so the scheduler can never allocate a
# handle itself, and waits for the controller to.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: gpupool.io
  labels: {{- include "gpupool.labels" . | nindent 4 }}
spec:
  selectors:
  - cel:
      expression: device.driver == "gpupool.io"
