# A gang that needs whole GPUs of at least 32 GiB, under one switch. If a rank runs out of GPU memory
# all the same, the retry goes to larger GPUs where the cluster has any.
apiVersion: batch/v1
kind: Job
metadata:
  name: large-model
  annotations:
    andreas.io/runtime: 4h
    andreas.io/gpu-memory: 32Gi
    andreas.io/gpu-types: A100*, H100
    andreas.io/shared-gpus: "false"
    andreas.io/topology: switch
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      schedulerName: andreas
      restartPolicy: Never
      containers:
        - name: train
          image: registry.example.com/trainer
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {limits: {nvidia.com/gpu: 2}}
