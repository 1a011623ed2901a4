{{- define "andreas.monitoringMetadata" -}}
{{- $options := index . 2 -}}
namespace: {{ $options.namespace | default (first .).Release.Namespace }}
name: {{ include "andreas.fullname" (first .) }}{{ index . 1 }}
labels:
  {{- toYaml (merge (dict) $options.labels (include "andreas.labels" (first .) | fromYaml)) | nindent 2 }}
{{- end }}

{{- with .Values.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "andreas.monitoringMetadata" (list $ "" .) | nindent 2 }}
spec:
  namespaceSelector:
    matchNames: [{{ $.Release.Namespace | quote }}]
  selector:
    matchLabels:
      {{- include "andreas.instanceLabels" $ | nindent 6 }}
  endpoints:
    - port: metrics
      {{- range $key := list "interval" "scrapeTimeout" "honorLabels" "relabelings" "metricRelabelings" }}
      {{- with get $.Values.serviceMonitor $key }}
      {{- toYaml (dict $key .) | nindent 6 }}
      {{- end }}
      {{- end }}
{{- end }}
{{- end }}

{{- with $options := .Values.prometheusRule }}
{{- if .enabled }}
{{- $group := first ($.Files.Get "files/alerts.yaml" | fromYaml).groups }}
{{- $rules := list }}
{{- $unknown := .disabled }}
{{- range $rule := $group.rules }}
{{- $unknown = without $unknown .alert }}
{{- if not (has .alert $options.disabled) }}
{{- $_ := set $rule "labels" (merge (dict) $options.alertLabels .labels) }}
{{- with $options.runbookUrl }}
{{- $_ := set $rule.annotations "runbook_url" (printf "%s#%s" . (lower $rule.alert)) }}
{{- end }}
{{- $rules = append $rules $rule }}
{{- end }}
{{- end }}
{{- with $unknown }}
{{- fail (printf "prometheusRule.disabled: there is no alert named %s" (first .)) }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "andreas.monitoringMetadata" (list $ "" .) | nindent 2 }}
spec:
  groups:
    {{- toYaml (list (set $group "rules" $rules)) | nindent 4 }}
{{- end }}
{{- end }}

{{- with .Values.grafanaDashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "andreas.monitoringMetadata" (list $ "-dashboard" .) | nindent 2 }}
data:
  andreas.json: |
    {{- $.Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
