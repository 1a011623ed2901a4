{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $peers := dict "webhook" $policy.webhookFrom "metrics" $policy.metricsFrom }}
{{- if $policy.metricsFrom }}
{{- $testPod := dict "podSelector" (dict "matchLabels" (include "andreas.instanceLabels" . | fromYaml)) }}
{{- $_ := set $peers "metrics" (append $policy.metricsFrom $testPod) }}
{{- end }}
{{- if and .Values.planPage.enabled .Values.planPage.expose }}
{{- $_ := set $peers "plan" $policy.planPageFrom }}
{{- end -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "andreas.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "andreas.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- range $port, $from := $peers }}
    - ports: [{port: {{ $port }}}]
      {{- with $from }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
