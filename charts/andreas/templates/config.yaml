apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "andreas.metadata" (list . "-config") | nindent 2 }}
data:
  {{- toYaml (merge (dict "config.yaml" (printf "%s\n" (toYaml .Values.config))) .Values.configFiles) | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "andreas.metadata" (list . "-scheduler") | nindent 2 }}
data:
  scheduler.yaml: |
    {{- include "andreas.schedulerConfig" . | nindent 4 }}
