{{- if .Values.webhook.certManager.enabled }}
{{- $name := include "andreas.fullname" . }}
{{- if not .Values.webhook.certManager.issuerRef }}
{{- /* A long-lived authority, so that the caBundle stays valid while a renewed certificate spreads. */}}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "andreas.metadata" (list . "-self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "andreas.metadata" (list . "-ca") | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  duration: 87600h
  secretName: {{ $name }}-ca
  issuerRef: {kind: Issuer, name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "andreas.metadata" (list . "-ca") | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "andreas.metadata" (list . "") | nindent 2 }}
spec:
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  secretName: {{ $name }}-tls
  issuerRef:
    {{- toYaml (.Values.webhook.certManager.issuerRef | default (dict "kind" "Issuer" "name" (printf "%s-ca" $name))) | nindent 4 }}
{{- end }}
