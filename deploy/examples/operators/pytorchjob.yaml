# Needs Kubeflow's training operator. andreas chooses 2, 3 or 4 pods, the Master included, all on
# one GPU type.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: finetune
  annotations:
    andreas.io/deadline: 24h
    andreas.io/runtime: V100=6h
    andreas.io/nodes: 2-4
    andreas.io/checkpoint-interval: 10m
spec:
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      template:
        spec:
          schedulerName: andreas
          containers:
            - name: pytorch
              image: registry.example.com/trainer
              resources: {limits: {nvidia.com/gpu: 4}}
    Worker:
      replicas: 3
      template:
        spec:
          schedulerName: andreas
          containers:
            - name: pytorch
              image: registry.example.com/trainer
              resources: {limits: {nvidia.com/gpu: 4}}
