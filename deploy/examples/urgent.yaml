# Lateness costs it so much that andreas stops a resumable Job to make room.
apiVersion: batch/v1
kind: Job
metadata:
  name: urgent
  annotations:
    andreas.io/deadline: 1h30m
    andreas.io/late-cost: "3"
    andreas.io/runtime: A100=45m
spec:
  template:
    spec:
      schedulerName: andreas
      restartPolicy: Never
      containers:
        - name: train
          image: registry.example.com/trainer
          resources: {limits: {nvidia.com/gpu: 2}}
