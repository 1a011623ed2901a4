{{/* CEL: the pod, or the pod template of the Job or CronJob, under review, as a list of one. */}}
{{- define "andreas.reviewedPod" -}}
[has(object.spec.jobTemplate) ? object.spec.jobTemplate.spec.template : has(object.spec.template) ? object.spec.template : object]
{{- end }}

{{/* CEL: whether `pod` leaves its placement to the default scheduler. */}}
{{- define "andreas.isOpen" -}}
(!has(pod.spec.schedulerName) || pod.spec.schedulerName == 'default-scheduler') && !has(pod.spec.nodeName)
{{- end }}

{{/* CEL: whether `pod` has a limit of a resource in config.gpuResources, or by default of a GPU maker's. */}}
{{- define "andreas.asksForGpus" -}}
{{- $patterns := list }}
{{- range .Values.config.gpuResources | default (list "nvidia.com/gpu*" "nvidia.com/mig-*" "amd.com/gpu" "amd.com/?px_nps*" "gpu.intel.com/*") }}
{{- $patterns = append $patterns (toString . | regexQuoteMeta | replace "\\*" ".*" | replace "\\?" "." | replace "\\[!" "[^" | replace "\\[" "[" | replace "\\]" "]") }}
{{- end -}}
(pod.spec.containers + (has(pod.spec.initContainers) ? pod.spec.initContainers : [])).exists(c, has(c.resources.limits) && c.resources.limits.exists(name, name.matches(r'^({{ join "|" $patterns }})$') && c.resources.limits[name] != '0'))
{{- end }}

{{/* CEL: whether `object` is opted in, or was until this write. */}}
{{- define "andreas.isOptedIn" -}}
[object, oldObject].exists(o, o != null && has(o.metadata.annotations) && 'andreas.io/opted-in' in o.metadata.annotations)
{{- end }}

{{/* CEL: false for what belongs to one node, and for the pods of a Job, which follow their Job. */}}
{{- define "andreas.standsAlone" -}}
!has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(owner, owner.kind in ['DaemonSet', 'Node'] || (owner.kind == 'Job' && owner.apiVersion == 'batch/v1' && object.kind == 'Pod'))
{{- end }}

{{- define "andreas.optInClient" -}}
{{ include "andreas.webhookClient" (list . "/opt-in") }}
namespaceSelector:
  matchLabels: {andreas.io/managed: "true"}
objectSelector:
  matchExpressions: [{key: andreas.io/managed, operator: NotIn, values: ["false"]}]
{{- end }}

{{/* They come first in the list, so that the others see what they have opted in. */}}
{{- define "andreas.optInWebhooks" -}}
# Fails closed, or the work would pass by its team's share.
- name: opt-in.andreas.io
  {{- include "andreas.optInClient" . | nindent 2 }}
  failurePolicy: Fail
  rules:
    - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE], scope: Namespaced}
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  matchConditions:
    - name: asks-the-default-scheduler-for-gpus
      expression: >-
        {{ include "andreas.reviewedPod" . }}.all(pod, {{ include "andreas.isOpen" . }} &&
        !(has(pod.metadata) && has(pod.metadata.labels) && 'andreas.io/managed' in pod.metadata.labels && (pod.metadata.labels['andreas.io/managed'] == 'false' || object.kind == 'Pod')) &&
        {{ include "andreas.asksForGpus" . }})
    - name: not-of-a-job-or-a-node
      expression: >-
        {{ include "andreas.standsAlone" . }}
# Fails open: only andreas can tell whether these ask for GPUs, or they run nothing themselves.
- name: opt-in-others.andreas.io
  {{- include "andreas.optInClient" . | nindent 2 }}
  failurePolicy: Ignore
  rules:
    - {apiGroups: [batch], apiVersions: [v1], resources: [cronjobs], operations: [CREATE, UPDATE], scope: Namespaced}
    - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE], scope: Namespaced}
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
    {{- include "andreas.operatorWebhookRules" "CREATE" | trim | nindent 4 }}
  matchConditions:
    - name: may-ask-the-default-scheduler-for-gpus
      expression: >-
        !(object.kind in ['CronJob', 'Job', 'Pod']) ||
        {{ include "andreas.reviewedPod" . }}.all(pod, {{ include "andreas.isOpen" . }} &&
        (has(pod.spec.resourceClaims) || (object.kind == 'CronJob' && {{ include "andreas.asksForGpus" . }})))
    - name: not-of-a-job-or-a-node
      expression: >-
        {{ include "andreas.standsAlone" . }}
# Fails open: a job is warned of a default that is not valid.
- name: namespace.andreas.io
  {{- include "andreas.webhookClient" (list . "/check-namespace") | nindent 2 }}
  failurePolicy: Ignore
  rules:
    - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE], scope: Cluster}
  matchConditions:
    - name: speaks-to-andreas
      expression: >-
        (has(object.metadata.labels) && 'andreas.io/managed' in object.metadata.labels) ||
        (has(object.metadata.annotations) && object.metadata.annotations.exists(key, key.startsWith('andreas.io/')))
{{- end }}
