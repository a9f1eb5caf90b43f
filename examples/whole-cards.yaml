# Two whole cards on one node, on the bare driver. They return to the pool when the Job ends.
apiVersion: batch/v1
kind: Job
metadata:
  name: whole-cards
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: gpupool-sample:dev
        command: [gpu-probe, --check]
        resources:
          limits: {gpupool.io/gpu: 2}
