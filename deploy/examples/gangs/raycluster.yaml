# Two workers start together. Any that Ray's autoscaler adds start one by one, on the same GPU type.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: workbench
spec:
  enableInTreeAutoscaling: true
  headGroupSpec:
    template:
      spec:
        containers:
          - name: head
            image: registry.example.com/ray
  workerGroupSpecs:
    - groupName: gpu
      replicas: 2
      minReplicas: 2
      maxReplicas: 8
      template:
        spec:
          schedulerName: andreas
          containers:
            - name: worker
              image: registry.example.com/ray
              resources: {limits: {nvidia.com/gpu: 1}}
