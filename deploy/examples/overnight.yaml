# With this much slack it waits for cheap power.
apiVersion: batch/v1
kind: Job
metadata:
  name: overnight
  annotations:
    andreas.io/deadline: 12h
    andreas.io/runtime: V100=2h # a list also limits the GPU types
spec:
  template:
    spec:
      schedulerName: andreas
      restartPolicy: Never
      containers:
        - name: train
          image: registry.example.com/trainer
          resources: {limits: {nvidia.com/gpu: 2}}
