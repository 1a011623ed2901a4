# Needs Kubeflow Trainer. The runtime names the scheduler, so a TrainJob has only annotations to add.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainingRuntime
metadata:
  name: torch-on-andreas
spec:
  mlPolicy:
    numNodes: 1
    torch: {}
  template:
    spec:
      replicatedJobs:
        - name: node
          replicas: 1
          template:
            metadata:
              labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}
            spec:
              template:
                spec:
                  schedulerName: andreas
                  containers:
                    - name: node
                      image: registry.example.com/trainer
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: distill
  annotations:
    andreas.io/deadline: 24h
    andreas.io/runtime: V100=6h
spec:
  runtimeRef: {kind: TrainingRuntime, name: torch-on-andreas}
  trainer:
    numNodes: 2
    resourcesPerNode: {limits: {nvidia.com/gpu: 8}}
