# Kueue keeps the quota, and andreas chooses each job's start and GPU type. See docs/kueue.md.
apiVersion: kueue.x-k8s.io/v1beta2
kind: AdmissionCheck
metadata:
  name: andreas
spec:
  controllerName: andreas.io/plan
---
# It has no nodeLabels, which leaves every GPU type open to andreas.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: any-gpu
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: research
spec:
  namespaceSelector: {}
  admissionChecksStrategy:
    admissionChecks: [{name: andreas}]
  resourceGroups:
    - coveredResources: [nvidia.com/gpu, cpu, memory]
      flavors:
        - name: any-gpu
          resources:
            - {name: nvidia.com/gpu, nominalQuota: 32}
            - {name: cpu, nominalQuota: 512}
            - {name: memory, nominalQuota: 4Ti}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: research
spec:
  clusterQueue: research
