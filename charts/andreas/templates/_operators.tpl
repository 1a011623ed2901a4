{{/* The kinds that operators run: the resource of each, by API group and version. */}}
{{- define "andreas.operatorKinds" -}}
jobset.x-k8s.io/v1alpha2: jobsets
kubeflow.org/v1: pytorchjobs
ray.io/v1: rayjobs
trainer.kubeflow.org/v1alpha1: trainjobs
{{- end }}

{{/* RBAC rules for them. Takes the verbs. */}}
{{- define "andreas.operatorRules" -}}
{{- range $version, $resource := include "andreas.operatorKinds" . | fromYaml }}
- apiGroups: [{{ dir $version }}]
  resources: [{{ $resource }}]
  verbs: [{{ $ }}]
{{- end }}
{{- end }}

{{/* A webhook's rules for them. Takes the operations. */}}
{{- define "andreas.operatorWebhookRules" -}}
{{- range $version, $resource := include "andreas.operatorKinds" . | fromYaml }}
- {apiGroups: [{{ dir $version }}], apiVersions: [{{ base $version }}], resources: [{{ $resource }}], operations: [{{ $ }}], scope: Namespaced}
{{- end }}
{{- end }}

{{/* CEL: the pod templates of a JobSet, PyTorchJob or RayJob, each as an optional. */}}
{{- define "andreas.roleTemplates" -}}
(object.spec.?replicatedJobs.orValue([]).map(role, role.?template.?spec.?template) +
object.spec.?pytorchReplicaSpecs.orValue({}).map(role, object.spec.pytorchReplicaSpecs[role].?template) +
object.spec.?rayClusterSpec.?workerGroupSpecs.orValue([]).map(role, role.?template) +
[object.spec.?rayClusterSpec.?headGroupSpec.?template])
{{- end }}

{{- define "andreas.operatorWebhook" -}}
# Fails open, like the Job's. It sees each new TrainJob, whose scheduler only its runtime names.
- name: operator.andreas.io
  {{- include "andreas.webhookClient" (list . "/mutate-job") | nindent 2 }}
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  rules:
    {{- include "andreas.operatorWebhookRules" "CREATE, UPDATE" | trim | nindent 4 }}
  matchConditions:
    - name: may-be-for-andreas
      expression: >-
        has(object.spec) && (
        (object.kind == 'TrainJob' && request.operation == 'CREATE') ||
        [object, oldObject].exists(o, o != null && has(o.metadata.annotations) &&
        o.metadata.annotations.exists(key, key.startsWith('andreas.io/'))) ||
        {{- include "andreas.roleTemplates" . | nindent 8 }}.exists(pod, pod.?spec.?schedulerName.orValue('') == 'andreas'))
{{- end }}
