# Generated from charts/andreas by `make manifests`. Set both images in kustomization.yaml.
apiVersion: v1
kind: Namespace
metadata:
  name: andreas
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloadprofiles.andreas.io
spec:
  group: andreas.io
  scope: Namespaced
  names:
    kind: WorkloadProfile
    listKind: WorkloadProfileList
    plural: workloadprofiles
    singular: workloadprofile
    shortNames: [wp]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Pattern, type: string, jsonPath: .spec.communication.pattern}
        - {name: Local-Batch, type: number, jsonPath: .spec.localBatch}
        - {name: GPU-Memory, type: string, jsonPath: .spec.gpuMemory}
        - {name: Observations, type: integer, jsonPath: .status.observations}
        - {name: Global-Batch, type: number, jsonPath: .spec.globalBatch, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            How long a step of one workload takes on GPUs. A Job in the same namespace names it in
            andreas.io/profile. `andreas profile fit` writes one from a table of measurements.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              x-kubernetes-validations:
                - rule: "!(has(self.localBatch) && has(self.globalBatch))"
                  message: give localBatch or globalBatch, not both
                - rule: "!(has(self.samplesPerEpoch) && has(self.stepsPerEpoch))"
                  message: give samplesPerEpoch or stepsPerEpoch, not both
                - rule: >-
                    has(self.localBatch) || has(self.globalBatch) || !has(self.samples) ||
                    self.communication.pattern == 'stencil' ||
                    self.samples.all(s, !has(s.localBatch)) ||
                    self.samples.all(s, has(s.localBatch) && has(self.samples[0].localBatch) &&
                    s.localBatch == self.samples[0].localBatch)
                  message: >-
                    the samples have several batch sizes; give the localBatch or the globalBatch
                    that jobs run at
                - rule: >-
                    !has(self.samplesPerEpoch) || has(self.localBatch) || has(self.globalBatch) ||
                    self.communication.pattern == 'stencil' ||
                    (has(self.samples) && self.samples.exists(s, has(s.localBatch)))
                  message: samplesPerEpoch needs localBatch or globalBatch; or give stepsPerEpoch
              properties:
                localBatch:
                  description: Samples for each GPU in a step, whatever the GPU count.
                  type: number
                  minimum: 0.001
                  maximum: 1.0e+12
                globalBatch:
                  description: Samples in a step, for jobs that divide one batch among their GPUs.
                  type: number
                  minimum: 0.001
                  maximum: 1.0e+12
                samplesPerEpoch:
                  description: The size of the data set, for andreas.io/epochs.
                  type: number
                  minimum: 1
                  maximum: 1.0e+18
                stepsPerEpoch:
                  description: The length of an epoch as steps on one GPU.
                  type: number
                  minimum: 1
                  maximum: 1.0e+18
                gpuMemory:
                  description: Needed on each GPU, such as 14Gi. Smaller GPU types are not used.
                  x-kubernetes-int-or-string: true
                  minimum: 0
                  pattern: &size '^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[kMGTPE]|[eE]\+?[0-9]+)?$'
                communication:
                  type: object
                  default: {pattern: data-parallel}
                  x-kubernetes-validations:
                    - rule: self.pattern != 'stencil' || has(self.cells)
                      message: a stencil needs its domain in cells, such as 512x512x256
                  properties:
                    pattern:
                      type: string
                      enum: [data-parallel, all-to-all, stencil]
                      default: data-parallel
                    overlap:
                      description: Whether communication overlaps compute. Unset means true.
                      type: boolean
                    gradientBytes:
                      description: All-reduced in each step, such as 440M.
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      pattern: *size
                    allToAllBytes:
                      description: One GPU's buffer in one all-to-all.
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      pattern: *size
                    exchangesPerStep:
                      description: All-to-alls in each step. Unset means 1.
                      type: integer
                      minimum: 1
                      maximum: 100000
                    cells:
                      description: The stencil's domain, such as 512x512x256.
                      type: string
                      pattern: &cells '^[1-9][0-9]{0,9}( *[xX] *[1-9][0-9]{0,9}){0,2}$'
                    halo:
                      description: The halo's width in cells. Unset means 1.
                      type: integer
                      minimum: 1
                      maximum: 1000
                    haloBytesPerCell:
                      description: Exchanged for each halo cell. Unset means 8.
                      type: number
                      minimum: 0.001
                      maximum: 1000000
                    memoryBytesPerCell:
                      description: Held on the GPU for each cell. It rules out too few GPUs.
                      type: number
                      minimum: 0
                      maximum: 1000000000
                    splitAxes:
                      description: How many axes the code can split, from the last. Unset means 3.
                      type: integer
                      minimum: 1
                      maximum: 3
                samples:
                  description: Measured steps, of at most 32 GPU types.
                  type: array
                  maxItems: 2000
                  items:
                    type: object
                    required: [gpu, stepSeconds]
                    x-kubernetes-validations:
                      - rule: "!has(self.nodes) || (has(self.gpus) ? self.gpus : 1) >= self.nodes"
                        message: gpus counts the GPUs of all nodes, so it cannot be less than nodes
                    properties:
                      gpu: {description: The GPU type., type: string, minLength: 1, maxLength: 63}
                      nodes:
                        description: Unset means 1.
                        type: integer
                        minimum: 1
                        maximum: 65536
                      gpus:
                        description: On all nodes. Unset means 1.
                        type: integer
                        minimum: 1
                        maximum: 65536
                      localBatch:
                        description: Samples for each GPU in this step. Unset means the spec's.
                        type: number
                        minimum: 0.001
                        maximum: 1.0e+12
                      cells:
                        description: The domain of this run. Unset means the spec's.
                        type: string
                        pattern: *cells
                      stepSeconds: {type: number, minimum: 1.0e-9, maximum: 1000000000}
                      gpuWatts:
                        description: The mean draw of each GPU.
                        type: number
                        minimum: 0
                        maximum: 100000
                      runs:
                        description: How many measurements this is the mean of. Unset means 1.
                        type: integer
                        minimum: 1
                        maximum: 1000000000
            status:
              description: What andreas has learned from the Jobs that name this profile.
              type: object
              properties:
                version: {description: Of this format., type: integer}
                observations: {description: How many were ever folded in., type: integer}
                recentJobs:
                  description: The UIDs of the last Jobs counted, so that none counts twice.
                  type: array
                  items: {type: string}
                runs:
                  description: A running average for each recent configuration, the oldest first.
                  type: array
                  items:
                    type: object
                    properties:
                      gpu: {type: string}
                      nodes: {type: integer}
                      gpus: {description: On all nodes., type: integer}
                      crossesSwitches: {type: boolean}
                      seconds: {description: For one step., type: number}
                      spread: {description: Standard deviation of the logarithm., type: number}
                      weight: {description: About the number of runs averaged., type: number}
                      gpuWatts: {description: For each GPU; 0 if not measured., type: number}
                      wattsWeight: {type: number}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: andreas
  name: andreas
  labels:
    app.kubernetes.io/name: andreas
    app.kubernetes.io/instance: andreas
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: andreas
      app.kubernetes.io/instance: andreas
      app.kubernetes.io/component: scheduler
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: andreas
  name: andreas
  labels:
    app.kubernetes.io/name: andreas
    app.kubernetes.io/instance: andreas
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: v1
kind: Secret
metadata:
  namespace: andreas
  name: andreas-keys
  labels:
    app.kubernetes.io/name: andreas
    app.kubernetes.io/instance: andreas
    app.kubernetes.io/version: "0.1.0"
type: Opaque
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: andreas
  name: andreas-config
  labels:
    app.kubernetes.io/name: andreas
    app.kubernetes.io/instance: andreas
    app.kubernetes.io/version: "0.1.0"
data:
  config.yaml: |
    {}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: andreas
  name: andreas-scheduler
  labels:
    app.kubernetes.io/name: andreas
    app.kubernetes.io/instance: andreas
    app.kubernetes.io/version: "0.1.0"
data:
  scheduler.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    clientConnection:
      burst: 400
      qps: 200
    leaderElection:
      leaderElect: true
      resourceNamespace: andreas
      resourceName: andreas-scheduler
      leaseDuration: 15s
      renewDeadline: 10s
      retryPeriod: 2s
    # A standby whose watches had backed off during an outage would lead, blind, for minutes.
    delayCacheUntilActive: true
    enableProfiling: false
    # A sample of the nodes would often miss the planned one.
    percentageOfNodesToScore: 100
    profiles:
      - schedulerName: andreas
    extenders:
      - urlPrefix: http://127.0.0.1:8888
        filterVerb: filter
        prioritizeVerb: prioritize
        bindVerb: bind
        preemptVerb: preempt
        # One point from andreas counts 10 x weight, more than all the built-in scores together.
        weight: 200
        nodeCacheCapable: true
        ignorable: false
        httpTimeout: 30s
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: andreas
  name: andreas-summary
  labels:
    app.kubernetes.io/name: andreas
    app.kubernetes.io/instance: andreas
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: andreas
  name: andreas-nodes
  labels:
    app.kubernetes.io/name: andreas
    app.kubernetes.io/instance: andreas
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: andreas-locator
  labels:
    app.kubernetes.io/name: andreas
    app.kubernetes.io/instance: andreas
    app.kubernetes.io/version: "0.1.0"
  annotations:
    andreas.io/installation: andreas/andreas
rules:
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [andreas-locator]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: andreas-edit
  labels:
    app.kubernetes.io/name: andreas
    app.kubernetes.io/instance: andreas
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [andreas.io]
    resources: [workloadprofiles]
    verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: andreas-view
  labels:
    app.kubernetes.io/name: andreas
    app.kubernetes.io/instance: andreas
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [andreas.io]
    resources: [workloadprofiles]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: andreas
  labels:
    app.kubernetes.io/name: andreas
    app.kubernetes.io/instance: andreas
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [""]
    resources: [nodes, namespaces, resourcequotas, limitranges, persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses, podgroups, workloads]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices, deviceclasses, resourceclaims, resourceclaimtemplates]
    verbs: [list, watch]
  # Only its Events tell a pod whose DRA driver is dead from one whose image is being pulled.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [pods/binding, events]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [andreas-ledger]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, patch]
  - apiGroups: [batch]
    resources: [jobs/status]
    verbs: [patch]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [get, list, watch, patch]
  - apiGroups: [kubeflow.org]
    resources: [pytorchjobs]
    verbs: [get, list, watch, patch]
  - apiGroups: [ray.io]
    resources: [rayjobs]
    verbs: [get, list, watch, patch]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs]
    verbs: [get, list, watch, patch]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainingruntimes, clustertrainingruntimes]
    verbs: [get]
  - apiGroups: [kubeflow.org]
    resources: [mpijobs]
    verbs: [list, watch]
  - apiGroups: [ray.io]
    resources: [rayclusters]
    verbs: [list, watch]
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads, admissionchecks, resourceflavors]
    verbs: [list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads, admissionchecks]
    verbs: [get]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads/status, admissionchecks/status]
    verbs: [patch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [andreas.io]
    resources: [workloadprofiles]
    verbs: [list, watch]
  - apiGroups: [andreas.io]
    resources: [workloadprofiles/status]
    verbs: [patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [andreas]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: andreas-locator
  labels:
    app.kubernetes.io/name: andreas
    app.kubernetes.io/instance: andreas
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: andreas-locator}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: andreas
  labels:
    app.kubernetes.io/name: andreas
    app.kubernetes.io/instance: andreas
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "andreas"}
subjects:
  - kind: ServiceAccount
    namespace: andreas
    name: andreas
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: andreas-kube-scheduler
  labels:
    app.kubernetes.io/name: andreas
    app.kubernetes.io/instance: andreas
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kube-scheduler"}
subjects:
  - kind: ServiceAccount
    namespace: andreas
    name: andreas
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: andreas-volume-scheduler
  labels:
    app.kubernetes.io/name: andreas
    app.kubernetes.io/instance: andreas
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:volume-scheduler"}
subjects:
  - kind: ServiceAccount
    namespace: andreas
    name: andreas
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: andreas
  name: andreas-summary
  labels:
    app.kubernetes.io/name: andreas
    app.kubernetes.io/instance: andreas
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [andreas-summary]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: andreas
  name: andreas
  labels:
    app.kubernetes.io/name: andreas
    app.kubernetes.io/instance: andreas
    app.kubernetes.io/version: "0.1.0"
rules:
  # Creating a Lease cannot be limited by name; system:kube-scheduler grants it.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [andreas-planner, andreas-scheduler]
    verbs: [get, update, patch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [andreas-keys]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [andreas-summary]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [andreas-nodes]
    verbs: [list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: andreas
  name: andreas-summary
  labels:
    app.kubernetes.io/name: andreas
    app.kubernetes.io/instance: andreas
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: andreas-summary}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: kube-system
  name: andreas-authentication-reader
  labels:
    app.kubernetes.io/name: andreas
    app.kubernetes.io/instance: andreas
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "extension-apiserver-authentication-reader"}
subjects:
  - kind: ServiceAccount
    namespace: andreas
    name: andreas
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: andreas
  name: andreas
  labels:
    app.kubernetes.io/name: andreas
    app.kubernetes.io/instance: andreas
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "andreas"}
subjects:
  - kind: ServiceAccount
    namespace: andreas
    name: andreas
---
apiVersion: v1
kind: Service
metadata:
  namespace: andreas
  name: andreas
  labels:
    app.kubernetes.io/name: andreas
    app.kubernetes.io/instance: andreas
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: andreas
    app.kubernetes.io/instance: andreas
    app.kubernetes.io/component: scheduler
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
    - {name: metrics, port: 9090, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: andreas
  name: andreas
  labels:
    app.kubernetes.io/name: andreas
    app.kubernetes.io/instance: andreas
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: andreas
      app.kubernetes.io/instance: andreas
      app.kubernetes.io/component: scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/component: scheduler
        app.kubernetes.io/instance: andreas
        app.kubernetes.io/name: andreas
      annotations:
        kubectl.kubernetes.io/default-container: andreas
        checksum/read-at-start: f65a6a4e0af0734c7fdcfb13c9ca8c475490c318eace06cc1cb9636446bdc730
    spec:
      serviceAccountName: andreas
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: andreas
                    app.kubernetes.io/instance: andreas
                    app.kubernetes.io/component: scheduler
      containers:
        - name: andreas
          image: "andreas:0.1.0"
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 200m
              memory: 128Mi
          terminationMessagePolicy: FallbackToLogsOnError
          args:
            - serve
            - --name=andreas
            - --namespace=andreas
            - --identity=$(POD_NAME)
            - --config=/etc/andreas/config.yaml
            - --extender-address=127.0.0.1:8888
            - --shortlist-above=100
            - --metrics-address=:9090
            - --plan-address=127.0.0.1:8890
            - --webhook-address=:9443
            - --lease-duration=15s
            - --kube-api-qps=100
            - --kube-api-burst=200
            - --log-level=info
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: metrics, containerPort: 9090}
            - {name: webhook, containerPort: 9443}
            - {name: plan, containerPort: 8890}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          volumeMounts:
            - {name: config, mountPath: /etc/andreas, readOnly: true}
        - name: kube-scheduler
          image: "registry.k8s.io/kube-scheduler:v1.34.3"
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          resources:
            requests:
              cpu: 200m
              memory: 256Mi
          terminationMessagePolicy: FallbackToLogsOnError
          command: [kube-scheduler]
          args:
            - --config=/etc/kube-scheduler/scheduler.yaml
            - --secure-port=10259
          ports:
            - {name: scheduler, containerPort: 10259}
          # This asks andreas: beside an unready andreas, kube-scheduler must give up its Lease.
          livenessProbe:
            httpGet: {path: /healthz/scheduler, port: 9090}
            # Short, since a restarted kube-scheduler may win the Lease back and hold it until then.
            initialDelaySeconds: 2
            periodSeconds: 1
            timeoutSeconds: 2
            failureThreshold: 4
          readinessProbe:
            httpGet: {path: /healthz, port: scheduler, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: scheduler, mountPath: /etc/kube-scheduler, readOnly: true}
      volumes:
        - name: config
          configMap: {name: andreas-config}
        - name: scheduler
          configMap: {name: andreas-scheduler}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: andreas
  labels:
    app.kubernetes.io/name: andreas
    app.kubernetes.io/instance: andreas
    app.kubernetes.io/version: "0.1.0"
webhooks:
  # Fails closed, or the work would pass by its team's share.
  - name: opt-in.andreas.io
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 10
    clientConfig:
      service:
        namespace: andreas
        name: andreas
        port: 443
        path: /opt-in
    namespaceSelector:
      matchLabels: {andreas.io/managed: "true"}
    objectSelector:
      matchExpressions: [{key: andreas.io/managed, operator: NotIn, values: ["false"]}]
    failurePolicy: Fail
    rules:
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE], scope: Namespaced}
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
    matchConditions:
      - name: asks-the-default-scheduler-for-gpus
        expression: >-
          [has(object.spec.jobTemplate) ? object.spec.jobTemplate.spec.template : has(object.spec.template) ? object.spec.template : object].all(pod, (!has(pod.spec.schedulerName) || pod.spec.schedulerName == 'default-scheduler') && !has(pod.spec.nodeName) &&
          !(has(pod.metadata) && has(pod.metadata.labels) && 'andreas.io/managed' in pod.metadata.labels && (pod.metadata.labels['andreas.io/managed'] == 'false' || object.kind == 'Pod')) &&
          (pod.spec.containers + (has(pod.spec.initContainers) ? pod.spec.initContainers : [])).exists(c, has(c.resources.limits) && c.resources.limits.exists(name, name.matches(r'^(nvidia\.com/gpu.*|nvidia\.com/mig-.*|amd\.com/gpu|amd\.com/.px_nps.*|gpu\.intel\.com/.*)$') && c.resources.limits[name] != '0')))
      - name: not-of-a-job-or-a-node
        expression: >-
          !has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(owner, owner.kind in ['DaemonSet', 'Node'] || (owner.kind == 'Job' && owner.apiVersion == 'batch/v1' && object.kind == 'Pod'))
  # Fails open: only andreas can tell whether these ask for GPUs, or they run nothing themselves.
  - name: opt-in-others.andreas.io
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 10
    clientConfig:
      service:
        namespace: andreas
        name: andreas
        port: 443
        path: /opt-in
    namespaceSelector:
      matchLabels: {andreas.io/managed: "true"}
    objectSelector:
      matchExpressions: [{key: andreas.io/managed, operator: NotIn, values: ["false"]}]
    failurePolicy: Ignore
    rules:
      - {apiGroups: [batch], apiVersions: [v1], resources: [cronjobs], operations: [CREATE, UPDATE], scope: Namespaced}
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE], scope: Namespaced}
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
      - {apiGroups: [jobset.x-k8s.io], apiVersions: [v1alpha2], resources: [jobsets], operations: [CREATE], scope: Namespaced}
      - {apiGroups: [kubeflow.org], apiVersions: [v1], resources: [pytorchjobs], operations: [CREATE], scope: Namespaced}
      - {apiGroups: [ray.io], apiVersions: [v1], resources: [rayjobs], operations: [CREATE], scope: Namespaced}
      - {apiGroups: [trainer.kubeflow.org], apiVersions: [v1alpha1], resources: [trainjobs], operations: [CREATE], scope: Namespaced}
    matchConditions:
      - name: may-ask-the-default-scheduler-for-gpus
        expression: >-
          !(object.kind in ['CronJob', 'Job', 'Pod']) ||
          [has(object.spec.jobTemplate) ? object.spec.jobTemplate.spec.template : has(object.spec.template) ? object.spec.template : object].all(pod, (!has(pod.spec.schedulerName) || pod.spec.schedulerName == 'default-scheduler') && !has(pod.spec.nodeName) &&
          (has(pod.spec.resourceClaims) || (object.kind == 'CronJob' && (pod.spec.containers + (has(pod.spec.initContainers) ? pod.spec.initContainers : [])).exists(c, has(c.resources.limits) && c.resources.limits.exists(name, name.matches(r'^(nvidia\.com/gpu.*|nvidia\.com/mig-.*|amd\.com/gpu|amd\.com/.px_nps.*|gpu\.intel\.com/.*)$') && c.resources.limits[name] != '0')))))
      - name: not-of-a-job-or-a-node
        expression: >-
          !has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(owner, owner.kind in ['DaemonSet', 'Node'] || (owner.kind == 'Job' && owner.apiVersion == 'batch/v1' && object.kind == 'Pod'))
  # Fails open: a job is warned of a default that is not valid.
  - name: namespace.andreas.io
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 10
    clientConfig:
      service:
        namespace: andreas
        name: andreas
        port: 443
        path: /check-namespace
    failurePolicy: Ignore
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE], scope: Cluster}
    matchConditions:
      - name: speaks-to-andreas
        expression: >-
          (has(object.metadata.labels) && 'andreas.io/managed' in object.metadata.labels) ||
          (has(object.metadata.annotations) && object.metadata.annotations.exists(key, key.startsWith('andreas.io/')))
  # Fails open: andreas adopts a Job that it missed.
  - name: job.andreas.io
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 10
    clientConfig:
      service:
        namespace: andreas
        name: andreas
        port: 443
        path: /mutate-job
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded # Kueue's webhook may add a queue after this one has run
    rules:
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE, UPDATE], scope: Namespaced}
    matchConditions:
      - name: scheduled-by-andreas
        expression: >-
          (has(object.spec.template.spec.schedulerName) && object.spec.template.spec.schedulerName == 'andreas') ||
          [object, oldObject].exists(o, o != null && has(o.metadata.annotations) && 'andreas.io/opted-in' in o.metadata.annotations)
  # Fails open, like the Job's. It sees each new TrainJob, whose scheduler only its runtime names.
  - name: operator.andreas.io
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 10
    clientConfig:
      service:
        namespace: andreas
        name: andreas
        port: 443
        path: /mutate-job
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
    rules:
      - {apiGroups: [jobset.x-k8s.io], apiVersions: [v1alpha2], resources: [jobsets], operations: [CREATE, UPDATE], scope: Namespaced}
      - {apiGroups: [kubeflow.org], apiVersions: [v1], resources: [pytorchjobs], operations: [CREATE, UPDATE], scope: Namespaced}
      - {apiGroups: [ray.io], apiVersions: [v1], resources: [rayjobs], operations: [CREATE, UPDATE], scope: Namespaced}
      - {apiGroups: [trainer.kubeflow.org], apiVersions: [v1alpha1], resources: [trainjobs], operations: [CREATE, UPDATE], scope: Namespaced}
    matchConditions:
      - name: may-be-for-andreas
        expression: >-
          has(object.spec) && (
          (object.kind == 'TrainJob' && request.operation == 'CREATE') ||
          [object, oldObject].exists(o, o != null && has(o.metadata.annotations) &&
          o.metadata.annotations.exists(key, key.startsWith('andreas.io/'))) ||
          (object.spec.?replicatedJobs.orValue([]).map(role, role.?template.?spec.?template) +
          object.spec.?pytorchReplicaSpecs.orValue({}).map(role, object.spec.pytorchReplicaSpecs[role].?template) +
          object.spec.?rayClusterSpec.?workerGroupSpecs.orValue([]).map(role, role.?template) +
          [object.spec.?rayClusterSpec.?headGroupSpec.?template]).exists(pod, pod.?spec.?schedulerName.orValue('') == 'andreas'))
  # Fails open: its Jobs are checked again.
  - name: cronjob.andreas.io
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 10
    clientConfig:
      service:
        namespace: andreas
        name: andreas
        port: 443
        path: /mutate-cronjob
    failurePolicy: Ignore
    rules:
      - {apiGroups: [batch], apiVersions: [v1], resources: [cronjobs], operations: [CREATE, UPDATE], scope: Namespaced}
    matchConditions:
      - name: scheduled-by-andreas
        expression: >-
          has(object.spec.jobTemplate.spec.template.spec.schedulerName) &&
          object.spec.jobTemplate.spec.template.spec.schedulerName == 'andreas'
  # Fails open, and only warns: of andreas's annotations on an object for another scheduler.
  - name: warn.andreas.io
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 10
    clientConfig:
      service:
        namespace: andreas
        name: andreas
        port: 443
        path: /warn
    failurePolicy: Ignore
    rules:
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs], operations: [CREATE, UPDATE], scope: Namespaced}
      - {apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets], operations: [CREATE, UPDATE], scope: Namespaced}
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
    matchConditions:
      - name: annotated-by-a-person
        expression: >-
          !has(object.metadata.ownerReferences) &&
          [object, has(object.spec.jobTemplate) ? object.spec.jobTemplate : object].exists(job,
          [job, has(job.spec.template) ? job.spec.template : job].exists(part,
          has(part.metadata) && has(part.metadata.annotations) &&
          part.metadata.annotations.exists(key, key.startsWith('andreas.io/') && !key.startsWith('andreas.io/acceptance'))))
      - name: scheduled-by-another
        expression: >-
          [has(object.spec.jobTemplate) ? object.spec.jobTemplate.spec.template :
          has(object.spec.template) ? object.spec.template : object].all(pod,
          !has(pod.spec.schedulerName) || pod.spec.schedulerName != 'andreas') &&
          ![object, oldObject].exists(o, o != null && has(o.metadata.annotations) && 'andreas.io/opted-in' in o.metadata.annotations)
  # Fails closed: a pod's GPU count cannot be mended later, and a refused pod is tried again.
  - name: pod.andreas.io
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 10
    clientConfig:
      service:
        namespace: andreas
        name: andreas
        port: 443
        path: /mutate-pod
    failurePolicy: Fail
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE], scope: Namespaced}
    matchConditions:
      - name: scheduled-by-andreas
        expression: >-
          (has(object.spec.schedulerName) && object.spec.schedulerName == 'andreas') ||
          [object].all(pod, (!has(pod.spec.schedulerName) || pod.spec.schedulerName == 'default-scheduler') && !has(pod.spec.nodeName) && has(pod.metadata.labels) &&
          'andreas.io/managed' in pod.metadata.labels && pod.metadata.labels['andreas.io/managed'] == 'true')
      - name: created-or-ungated
        expression: >-
          request.operation == 'CREATE' ||
          (has(oldObject.spec.schedulingGates) && oldObject.spec.schedulingGates.exists(g, g.name == 'andreas.io/plan') &&
          !(has(object.spec.schedulingGates) && object.spec.schedulingGates.exists(g, g.name == 'andreas.io/plan')))
