apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "andreas.metadata" (list . "-config") | nindent 2 }}
data:
  {{- include "andreas.configFiles" . | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "andreas.metadata" (list . "-scheduler") | nindent 2 }}
data:
  scheduler.yaml: |
    {{- include "andreas.schedulerConfig" . | nindent 4 }}
