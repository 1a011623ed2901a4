# Both replicas answer the scheduler and the webhooks; a Lease picks the one that plans.
replicaCount: 2

image:
  # Build the Dockerfile, push it to your registry and name it here.
  repository: andreas
  # Default: the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

nameOverride: ""
fullnameOverride: ""

# andreas's configuration file. A change is reloaded in place.
config: {}
#  energy: {currency: EUR, pricePerKWh: 0.17, pue: 1.33}
#  teams:  # docs/teams.md. With none, each namespace is a team of weight 1.
#    - {name: nlp, namespaces: ["nlp-*"], guaranteed: {A100: 32}, weight: 2}
#  fairness: {enabled: true, halfLife: 7d}
#  reservations:
#    - {name: firmware, from: 2031-03-10 06:00, to: 2031-03-10 10:00, nodeSelector: {rack: b2}}
#  gpuTypes: [{name: A100, pricePerGpuHour: 0.9}]
#  nodePools:  # rented nodes; see docs/rent.md
#    - {name: spot, nodeSelector: {karpenter.sh/capacity-type: spot}, pricePerHour: 11.8, interruptionsPerDay: 0.5}
#  scalingPools:
#    - {name: burst, gpuType: A100, gpusPerNode: 8, maxNodes: 4, nodeSelector: {pool: burst}, pricePerHour: 32.8}

# Files to put beside the configuration, by name:  --set-file 'configFiles.prices\.csv=prices.csv'
configFiles: {}
# Runs `andreas config check` in a Job first, so that a bad configuration fails the install or
# upgrade and changes nothing. That Job mounts extraVolumes too.
checkConfig: true

logLevel: info
# Report what would be done, and change nothing. The webhooks are left out.
dryRun: false
leaseDuration: 15s
kubeApi:
  qps: 100
  burst: 200
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
resources:
  requests: {cpu: 200m, memory: 128Mi}
  limits: {memory: 1Gi}

metrics:
  port: 9090

# These two need the Prometheus Operator. `labels` are those that its Prometheus selects by, and
# `namespace` defaults to the release's.
serviceMonitor:
  enabled: false
  namespace: ""
  labels: {}
  interval: 30s
  scrapeTimeout: 10s
  honorLabels: false
  relabelings: []
  metricRelabelings: []
prometheusRule:
  enabled: false
  namespace: ""
  labels: {}
  # Added to every alert, for routing.
  alertLabels: {}
  # Names of alerts to leave out.
  disabled: []
  # Where you publish docs/sre.md. Each alert then links to its section.
  runbookUrl: ""
# A ConfigMap for Grafana's dashboard sidecar.
grafanaDashboard:
  enabled: false
  namespace: ""
  labels: {grafana_dashboard: "1"}

planPage:
  enabled: true
  port: 8890
  # The page shows every namespace's Job names and asks for no credentials. Unless it is exposed
  # on the Service, only `kubectl port-forward` reaches it.
  expose: false

webhook:
  port: 9443
  servicePort: 443
  timeoutSeconds: 10
  # By default andreas makes and rotates its own certificate.
  certManager:
    enabled: false
    # Default: a self-signed authority that the chart creates.
    issuerRef: {}

kubeScheduler:
  image:
    repository: registry.k8s.io/kube-scheduler
    # Default: the cluster's version as plain vX.Y.Z.
    tag: ""
    digest: ""
    pullPolicy: IfNotPresent
  kubeApi:
    qps: 200
    burst: 400
  leaderElection:
    leaseDuration: 15s
    renewDeadline: 10s
    retryPeriod: 2s
  extraArgs: []
  resources:
    requests: {cpu: 200m, memory: 256Mi}

# Runs `andreas release` after `helm uninstall`, which hands the jobs to the default scheduler.
releaseOnUninstall: true

# A Job on each listed node checks its GPUs with a matrix benchmark; see docs/health.md.
acceptance:
  nodes: []
  #  - {name: gpu-7, gpus: 8}
  # Change this to run them all again; a node may have its own `run`.
  run: "1"
  seconds: 30
  # Any image with Python and PyTorch for CUDA.
  image:
    repository: pytorch/pytorch
    tag: 2.5.1-cuda12.4-cudnn9-runtime
    digest: ""
    pullPolicy: IfNotPresent
  resource: nvidia.com/gpu
  runtimeClassName: ""

serviceAccount:
  annotations: {}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

networkPolicy:
  enabled: false
  # Who may connect, as NetworkPolicy peers. An empty list admits anyone to that port.
  webhookFrom: []
  metricsFrom: []
  planPageFrom: []

# A stopping pod serves webhooks for this long, while the Service forgets it.
shutdownDelaySeconds: 5
priorityClassName: ""
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
# Default: replicas prefer different nodes.
affinity: {}
topologySpreadConstraints: []

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
