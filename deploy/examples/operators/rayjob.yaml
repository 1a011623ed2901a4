# Needs KubeRay. andreas chooses the number of workers, and finds room for the head too.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: rollouts
  annotations:
    andreas.io/deadline: 24h
    andreas.io/runtime: V100=6h
    andreas.io/nodes: 2-4
spec:
  entrypoint: python train.py
  shutdownAfterJobFinishes: true # Ray suspends no other job
  rayClusterSpec:
    headGroupSpec:
      rayStartParams: {}
      template:
        spec:
          schedulerName: andreas
          containers:
            - name: head
              image: registry.example.com/trainer
              resources: {limits: {cpu: 4, memory: 16Gi}}
    workerGroupSpecs:
      - groupName: gpus
        replicas: 4
        minReplicas: 2
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            schedulerName: andreas
            containers:
              - name: worker
                image: registry.example.com/trainer
                resources: {limits: {nvidia.com/gpu: 4}}
