{{- /* The new image reads the new configuration before anything of the release is changed. */}}
{{- define "andreas.beforeChange" -}}
annotations:
  helm.sh/hook: pre-install,pre-upgrade,pre-rollback
  helm.sh/hook-weight: {{ . | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- /* Values that are reused from an older release lack the key. */}}
{{- if dig "checkConfig" true .Values.AsMap -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "andreas.metadata" (list . "-config-check") | nindent 2 }}
  {{- include "andreas.beforeChange" 0 | nindent 2 }}
data:
  {{- include "andreas.configFiles" . | nindent 2 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "andreas.metadata" (list . "-config-check") | nindent 2 }}
  {{- include "andreas.beforeChange" 1 | nindent 2 }}
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  # A failed one stays for whoever's Helm does not print its log.
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels:
        {{- include "andreas.instanceLabels" . | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      restartPolicy: Never
      {{- include "andreas.pod" . | nindent 6 }}
      containers:
        - name: check
          {{- include "andreas.container" . | nindent 10 }}
          args: [config, check, /etc/andreas/config.yaml]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/andreas, readOnly: true}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "andreas.fullname" . }}-config-check}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
