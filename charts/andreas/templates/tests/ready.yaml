apiVersion: v1
kind: Pod
metadata:
  {{- include "andreas.metadata" (list . "-test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  {{- include "andreas.pod" . | nindent 2 }}
  containers:
    - name: check
      {{- include "andreas.container" . | nindent 6 }}
      args:
        - check
        - --url=http://{{ include "andreas.fullname" . }}.{{ .Release.Namespace }}.svc:{{ .Values.metrics.port }}/readyz
