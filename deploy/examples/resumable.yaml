# It resumes from its own checkpoints, so andreas may stop it for more urgent work. With no
# deadline it starts as soon as there is room.
apiVersion: batch/v1
kind: Job
metadata:
  name: resumable
  annotations:
    andreas.io/runtime: A100=3h
    andreas.io/checkpoint-interval: 10m
spec:
  template:
    spec:
      schedulerName: andreas
      restartPolicy: Never
      containers:
        - name: train
          image: registry.example.com/trainer
          resources: {limits: {nvidia.com/gpu: 2}}
