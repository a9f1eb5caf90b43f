# Two pods that start together or not at all, on distinct cards, and are preempted together.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gang
spec:
  replicas: 2
  selector:
    matchLabels: {app: gang}
  template:
    metadata:
      labels: {app: gang}
      annotations:
        gpupool.io/spec: "{gang: {name: training, size: 2}}"
    spec:
      containers:
      - name: main
        image: gpupool-sample:dev
        resources:
          limits: {gpupool.io/memory: 8Gi}
