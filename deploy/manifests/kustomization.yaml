apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [andreas.yaml]
images:
  # Where you pushed the image that the Dockerfile builds.
  - name: andreas
    newName: andreas
  # The version of your cluster, as plain vX.Y.Z.
  - name: registry.k8s.io/kube-scheduler
    newTag: v1.34.3
