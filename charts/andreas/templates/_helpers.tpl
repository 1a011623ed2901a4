{{- define "andreas.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* Short enough for the suffixes that other objects add. */}}
{{- define "andreas.fullname" -}}
{{- $name := include "andreas.name" . }}
{{- $default := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- .Values.fullnameOverride | default $default | trunc 48 | trimSuffix "-" }}
{{- end }}

{{- define "andreas.instanceLabels" -}}
app.kubernetes.io/name: {{ include "andreas.name" . }}
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{/* The component keeps the hook and test pods out of the Service. */}}
{{- define "andreas.selectorLabels" -}}
{{ include "andreas.instanceLabels" . }}
app.kubernetes.io/component: scheduler
{{- end }}

{{- define "andreas.labels" -}}
{{ include "andreas.instanceLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes the root context and a suffix for the name. */}}
{{- define "andreas.clusterMetadata" -}}
name: {{ include "andreas.fullname" (first .) }}{{ last . }}
labels:
  {{- include "andreas.labels" (first .) | nindent 2 }}
{{- end }}

{{- define "andreas.metadata" -}}
namespace: {{ (first .).Release.Namespace }}
{{ include "andreas.clusterMetadata" . }}
{{- end }}

{{/* Takes the root context, the ServiceAccount's suffix, and the role's kind and name. */}}
{{- define "andreas.binding" -}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ index . 2 }}, name: {{ index . 3 | quote }}}
subjects:
  - kind: ServiceAccount
    namespace: {{ (first .).Release.Namespace }}
    name: {{ include "andreas.fullname" (first .) }}{{ index . 1 }}
{{- end }}

{{/* Takes the image's values and the default tag. */}}
{{- define "andreas.imageFields" -}}
{{- $image := first . -}}
image: "{{ $image.repository }}:{{ $image.tag | default (last .) }}{{ with $image.digest }}@{{ . }}{{ end }}"
imagePullPolicy: {{ $image.pullPolicy }}
{{- end }}

{{/* What every container that runs the andreas image has. */}}
{{- define "andreas.container" -}}
{{ include "andreas.imageFields" (list .Values.image .Chart.AppVersion) }}
securityContext:
  {{- toYaml .Values.securityContext | nindent 2 }}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* What every pod has. */}}
{{- define "andreas.pod" -}}
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
{{- with get $.Values $key }}
{{ toYaml (dict $key .) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "andreas.configFiles" -}}
{{ toYaml (merge (dict "config.yaml" (printf "%s\n" (toYaml .Values.config))) .Values.configFiles) }}
{{- end }}

{{- define "andreas.schedulerConfig" -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  {{- toYaml .Values.kubeScheduler.kubeApi | nindent 2 }}
leaderElection:
  leaderElect: true
  resourceNamespace: {{ .Release.Namespace }}
  resourceName: {{ include "andreas.fullname" . }}-scheduler
  {{- toYaml .Values.kubeScheduler.leaderElection | nindent 2 }}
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
{{- end }}
