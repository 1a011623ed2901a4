{{- $name := include "andreas.fullname" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "andreas.metadata" (list . "") | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "andreas.clusterMetadata" (list . "") | nindent 2 }}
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
  {{- include "andreas.operatorRules" "get, list, watch, patch" | trim | nindent 2 }}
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
  {{- if not .Values.webhook.certManager.enabled }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [get, list, watch, patch]
  {{- end }}
{{- /* The built-in roles follow the cluster's upgrades; a copy of their rules would not. */}}
{{- range $suffix, $role := dict "" $name "-kube-scheduler" "system:kube-scheduler" "-volume-scheduler" "system:volume-scheduler" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "andreas.clusterMetadata" (list $ $suffix) | nindent 2 }}
{{ include "andreas.binding" (list $ "" "ClusterRole" $role) }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: kube-system
  {{- include "andreas.clusterMetadata" (list . "-authentication-reader") | nindent 2 }}
{{ include "andreas.binding" (list . "" "Role" "extension-apiserver-authentication-reader") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "andreas.metadata" (list . "") | nindent 2 }}
rules:
  # Creating a Lease cannot be limited by name; system:kube-scheduler grants it.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}-planner, {{ $name }}-scheduler]
    verbs: [get, update, patch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $name }}-keys]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ $name }}-summary]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ $name }}-nodes]
    verbs: [list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "andreas.metadata" (list . "") | nindent 2 }}
{{ include "andreas.binding" (list . "" "Role" $name) }}
