# Once Kueue has reserved its quota, andreas picks the cheapest start that meets the deadline.
apiVersion: batch/v1
kind: Job
metadata:
  name: queued
  labels:
    kueue.x-k8s.io/queue-name: research
  annotations:
    andreas.io/runtime: 2h
    andreas.io/deadline: 12h
spec:
  template:
    spec:
      schedulerName: andreas
      restartPolicy: Never
      containers:
        - name: train
          image: registry.example.com/trainer
          resources: {limits: {nvidia.com/gpu: 2}}
