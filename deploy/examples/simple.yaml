# An ordinary Job with a scheduler name, a deadline and a run time. It gets the cheapest GPU that
# finishes in time.
apiVersion: batch/v1
kind: Job
metadata:
  name: simple
  annotations:
    andreas.io/deadline: 2h
    andreas.io/runtime: 30m # on a V100; other types scale by their speed
spec:
  template:
    spec:
      schedulerName: andreas
      restartPolicy: Never
      containers:
        - name: train
          image: registry.example.com/trainer
          resources: {limits: {nvidia.com/gpu: 1}}
