{{- define "andreas.webhookClient" -}}
admissionReviewVersions: [v1]
sideEffects: None
timeoutSeconds: {{ (first .).Values.webhook.timeoutSeconds }}
clientConfig:
  service:
    namespace: {{ (first .).Release.Namespace }}
    name: {{ include "andreas.fullname" (first .) }}
    port: {{ (first .).Values.webhook.servicePort }}
    path: {{ last . }}
{{- end }}

{{- if not .Values.dryRun -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "andreas.clusterMetadata" (list . "") | nindent 2 }}
  {{- if .Values.webhook.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ include "andreas.fullname" . }}
  {{- end }}
webhooks:
  {{- include "andreas.optInWebhooks" . | nindent 2 }}
  # Fails open: andreas adopts a Job that it missed.
  - name: job.andreas.io
    {{- include "andreas.webhookClient" (list . "/mutate-job") | nindent 4 }}
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded # Kueue's webhook may add a queue after this one has run
    rules:
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE, UPDATE], scope: Namespaced}
    matchConditions:
      - name: scheduled-by-andreas
        expression: >-
          (has(object.spec.template.spec.schedulerName) && object.spec.template.spec.schedulerName == 'andreas') ||
          {{ include "andreas.isOptedIn" . }}
  {{- include "andreas.operatorWebhook" . | nindent 2 }}
  # Fails open: its Jobs are checked again.
  - name: cronjob.andreas.io
    {{- include "andreas.webhookClient" (list . "/mutate-cronjob") | nindent 4 }}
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
    {{- include "andreas.webhookClient" (list . "/warn") | nindent 4 }}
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
          !{{ include "andreas.isOptedIn" . }}
  # Fails closed: a pod's GPU count cannot be mended later, and a refused pod is tried again.
  - name: pod.andreas.io
    {{- include "andreas.webhookClient" (list . "/mutate-pod") | nindent 4 }}
    failurePolicy: Fail
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE], scope: Namespaced}
    matchConditions:
      - name: scheduled-by-andreas
        expression: >-
          (has(object.spec.schedulerName) && object.spec.schedulerName == 'andreas') ||
          [object].all(pod, {{ include "andreas.isOpen" . }} && has(pod.metadata.labels) &&
          'andreas.io/managed' in pod.metadata.labels && pod.metadata.labels['andreas.io/managed'] == 'true')
      - name: created-or-ungated
        expression: >-
          request.operation == 'CREATE' ||
          (has(oldObject.spec.schedulingGates) && oldObject.spec.schedulingGates.exists(g, g.name == 'andreas.io/plan') &&
          !(has(object.spec.schedulingGates) && object.spec.schedulingGates.exists(g, g.name == 'andreas.io/plan')))
{{- end }}
