# Two pods that start together or not at all. Needs Kubernetes 1.36, with its alpha API
# scheduling.k8s.io/v1alpha2 and the feature gate GenericWorkload.
apiVersion: scheduling.k8s.io/v1alpha2
kind: PodGroup
metadata:
  name: pair
spec:
  schedulingPolicy:
    gang: {minCount: 2}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: pair
  annotations:
    andreas.io/runtime: 2h
    andreas.io/deadline: 12h
spec:
  parallelism: 2
  completions: 2
  template:
    spec:
      schedulerName: andreas
      schedulingGroup: {podGroupName: pair}
      restartPolicy: Never
      containers:
        - name: trainer
          image: registry.example.com/trainer
          resources: {limits: {nvidia.com/gpu: 4}}
