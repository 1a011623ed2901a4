# It asks for one GPU and can use four, which is what its deadline takes. The trainer reads the
# count from ANDREAS_GPUS; torchrun reads it from PET_NPROC_PER_NODE.
apiVersion: batch/v1
kind: Job
metadata:
  name: elastic
  annotations:
    andreas.io/deadline: 2h45m
    andreas.io/late-cost: "2" # for each hour late
    andreas.io/gpus: "1,2,4"
    andreas.io/runtime: V100:1=6h, V100:2=3h15m, V100:4=1h45m
spec:
  template:
    spec:
      schedulerName: andreas
      restartPolicy: Never
      containers:
        - name: train
          image: registry.example.com/trainer
          resources: {limits: {nvidia.com/gpu: 1}}
