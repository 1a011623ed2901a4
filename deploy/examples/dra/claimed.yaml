# A Job that gets its GPUs through DRA, on Kubernetes 1.34 or later. Each pod gets a claim of its own
# from the template. The annotations, and not a CEL selector, say which GPUs will do.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: two-gpus
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly: {deviceClassName: gpu.nvidia.com, count: 2}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: claimed
  annotations:
    andreas.io/deadline: 4h
    andreas.io/runtime: 1h
    andreas.io/gpu-memory: 16Gi
spec:
  template:
    spec:
      schedulerName: andreas
      restartPolicy: Never
      resourceClaims:
        - {name: gpus, resourceClaimTemplateName: two-gpus}
      containers:
        - name: train
          image: registry.example.com/trainer
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            claims: [{name: gpus}]
