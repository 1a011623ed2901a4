{{- /* Runs once the webhooks and andreas's permissions are gone, so nothing can hold a Job again. */}}
{{- define "andreas.afterUninstall" -}}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-weight: {{ . | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- if and .Values.releaseOnUninstall (not .Values.dryRun) }}
{{- $name := printf "%s-release" (include "andreas.fullname" .) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "andreas.metadata" (list . "-release") | nindent 2 }}
  {{- include "andreas.afterUninstall" 0 | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "andreas.clusterMetadata" (list . "-release") | nindent 2 }}
  {{- include "andreas.afterUninstall" 0 | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, patch, delete]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list, patch]
  - apiGroups: [batch]
    resources: [jobs/status]
    verbs: [patch]
  - apiGroups: [kubeflow.org, ray.io, leaderworkerset.x-k8s.io]
    resources: [mpijobs, rayclusters, leaderworkersets]
    verbs: [get]
  - apiGroups: [kueue.x-k8s.io]
    resources: [admissionchecks, clusterqueues]
    verbs: [list]
  {{- include "andreas.operatorRules" "get, list, patch" | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "andreas.clusterMetadata" (list . "-release") | nindent 2 }}
  {{- include "andreas.afterUninstall" 1 | nindent 2 }}
{{ include "andreas.binding" (list . "-release" "ClusterRole" $name) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "andreas.metadata" (list . "-release") | nindent 2 }}
  {{- include "andreas.afterUninstall" 2 | nindent 2 }}
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  backoffLimit: 4
  template:
    metadata:
      labels:
        {{- include "andreas.instanceLabels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- include "andreas.pod" . | nindent 6 }}
      containers:
        - name: release
          {{- include "andreas.container" . | nindent 10 }}
          args: [release]
{{- end }}
