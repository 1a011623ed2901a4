# train.py as a Job that andreas may stop, move and resize. Build the Dockerfile beside this file
# and put your image's name below.
apiVersion: batch/v1
kind: Job
metadata:
  name: trainer
  annotations:
    andreas.io/deadline: 12h
    andreas.io/runtime: 2h # a first guess, which progress reports correct
    andreas.io/gpus: "1,2,4"
    andreas.io/checkpoint-interval: 10m
spec:
  template:
    spec:
      schedulerName: andreas
      serviceAccountName: trainer
      restartPolicy: Never
      terminationGracePeriodSeconds: 60 # to save a checkpoint
      securityContext: {fsGroup: 65532}
      containers:
        - name: train
          image: registry.example.com/trainer
          args: [--steps=100000, --checkpoint=/state/checkpoint.pt, --checkpoint-seconds=600]
          env:
            - name: JOB_NAME
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}
          resources: {limits: {nvidia.com/gpu: 1}}
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: shm, mountPath: /dev/shm} # for NCCL
      volumes:
        - {name: state, persistentVolumeClaim: {claimName: trainer}}
        - {name: shm, emptyDir: {medium: Memory}}
---
# Every GPU node must be able to mount it, so choose a storage class that is not node-local.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: trainer
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 5Gi}}
---
# The rest lets the pod write andreas.io/progress on its own Job, and on no other.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: trainer
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trainer
rules:
  - {apiGroups: [batch], resources: [jobs], resourceNames: [trainer], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trainer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: trainer}
subjects:
  - {kind: ServiceAccount, name: trainer}
