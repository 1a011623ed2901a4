# Its four workers start together, on one GPU type. The launcher needs no GPU, and waits for them.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: allreduce
  annotations:
    andreas.io/runtime: 2h
    andreas.io/deadline: 12h
spec:
  slotsPerWorker: 2
  launcherCreationPolicy: WaitForWorkersReady
  runPolicy: {cleanPodPolicy: Running}
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          containers:
            - name: launcher
              image: registry.example.com/trainer
              command: [mpirun, python, train.py]
    Worker:
      replicas: 4
      template:
        spec:
          schedulerName: andreas
          containers:
            - name: worker
              image: registry.example.com/trainer
              resources: {limits: {nvidia.com/gpu: 2}}
