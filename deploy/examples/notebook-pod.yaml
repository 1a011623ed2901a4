# A pod that no Job owns takes the same annotations. It waits behind a scheduling gate.
apiVersion: v1
kind: Pod
metadata:
  name: notebook
  annotations:
    andreas.io/runtime: 1h
spec:
  schedulerName: andreas
  restartPolicy: Never
  containers:
    - name: notebook
      image: registry.example.com/notebook
      resources: {limits: {nvidia.com/gpu: 1}}
