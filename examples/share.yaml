# A quarter of a card for each replica. Kubernetes allows only whole numbers under resources, so
# shares and requests go into the annotation.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: share
spec:
  replicas: 2
  selector: {matchLabels: {app: share}}
  template:
    metadata:
      labels: {app: share}
      annotations:
        gpupool.io/spec: '{limits: {memory: "25%"}, requests: {compute: 10}}'
    spec:
      containers:
      - name: main
        image: gpupool-sample:dev
        resources:
          limits: {gpupool.io/compute: 50}
