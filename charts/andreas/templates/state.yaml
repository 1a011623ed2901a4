{{- /* andreas fills these. With no data here, rendering is repeatable and upgrades keep theirs. */ -}}
apiVersion: v1
kind: Secret
metadata:
  {{- include "andreas.metadata" (list . "-keys") | nindent 2 }}
type: Opaque
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "andreas.metadata" (list . "-summary") | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "andreas.metadata" (list . "-nodes") | nindent 2 }}
