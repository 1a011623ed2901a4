# Each evening's Job runs at the cheapest time that gets it done by the morning.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly
spec:
  schedule: "0 18 * * *"
  jobTemplate:
    metadata:
      annotations:
        andreas.io/deadline: 14h
        andreas.io/runtime: 3h
    spec:
      template:
        spec:
          schedulerName: andreas
          restartPolicy: Never
          containers:
            - name: train
              image: registry.example.com/trainer
              resources: {limits: {nvidia.com/gpu: 1}}
