# Two copies of a model that spans two pods. Each copy starts whole or not at all.
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: serve
  annotations:
    andreas.io/gpu-memory: 32Gi
spec:
  replicas: 2
  leaderWorkerTemplate:
    size: 2
    workerTemplate:
      spec:
        schedulerName: andreas
        containers:
          - name: server
            image: registry.example.com/server
            resources: {limits: {nvidia.com/gpu: 4}}
