# Needs JobSet. The trainers' GPUs are reserved while the data is fetched.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: pretrain
  annotations:
    andreas.io/deadline: 24h
    andreas.io/runtime: V100=6h
spec:
  replicatedJobs:
    - name: fetch
      replicas: 1
      template:
        spec:
          completionMode: Indexed
          template:
            spec:
              schedulerName: andreas
              restartPolicy: OnFailure
              containers:
                - name: fetch
                  image: registry.example.com/fetcher
                  resources: {requests: {cpu: 4}}
    - name: train
      replicas: 1
      dependsOn: [{name: fetch, status: Complete}]
      template:
        spec:
          parallelism: 2
          completions: 2
          completionMode: Indexed
          template:
            spec:
              schedulerName: andreas
              restartPolicy: OnFailure
              containers:
                - name: train
                  image: registry.example.com/trainer
                  resources: {limits: {nvidia.com/gpu: 8}}
