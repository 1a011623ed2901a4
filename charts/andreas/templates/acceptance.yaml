{{- /* The cluster's own scheduler places these, so they also reach nodes that andreas has barred. */}}
{{- define "andreas.acceptanceSpec" -}}
{{- $root := first . }}
{{- $node := last . }}
{{- $values := $root.Values.acceptance -}}
backoffLimit: 0
template:
  metadata:
    labels:
      {{- include "andreas.instanceLabels" $root | nindent 6 }}
      andreas.io/acceptance: "true"
    annotations:
      andreas.io/acceptance-run: {{ $node.run | default $values.run | toString | quote }}
  spec:
    restartPolicy: Never
    automountServiceAccountToken: false
    {{- with $values.runtimeClassName }}
    runtimeClassName: {{ . | quote }}
    {{- end }}
    {{- with $root.Values.imagePullSecrets }}
    imagePullSecrets: {{ toJson . }}
    {{- end }}
    securityContext: {{ toJson $root.Values.podSecurityContext }}
    # A node under repair is usually cordoned or tainted.
    tolerations: [{operator: Exists}]
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
            - matchFields: [{key: metadata.name, operator: In, values: [{{ $node.name | quote }}]}]
    containers:
      - name: benchmark
        {{- include "andreas.imageFields" (list $values.image "latest") | nindent 8 }}
        command: [python3, /acceptance/acceptance.py]
        args: [--seconds={{ $values.seconds }}, --output=/dev/termination-log]
        env: [{name: HOME, value: /tmp}]
        securityContext: {{ toJson $root.Values.securityContext }}
        resources:
          requests: {cpu: "1", memory: 4Gi}
          limits: { {{- $values.resource | quote }}: {{ $node.gpus }}}
        volumeMounts:
          - {name: script, mountPath: /acceptance, readOnly: true}
          - {name: tmp, mountPath: /tmp}
    volumes:
      - name: script
        configMap: {name: {{ include "andreas.fullname" $root }}-acceptance}
      - name: tmp
        emptyDir: {}
{{- end }}

{{- if .Values.acceptance.nodes }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "andreas.metadata" (list . "-acceptance") | nindent 2 }}
data:
  acceptance.py: |
    {{- .Files.Get "files/acceptance.py" | nindent 4 }}
{{- range .Values.acceptance.nodes }}
{{- $spec := include "andreas.acceptanceSpec" (list $ .) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- /* A Job's template cannot change, so a new template gets a new name. */}}
  {{- include "andreas.metadata" (list $ (printf "-check-%s" (sha256sum $spec | trunc 8))) | nindent 2 }}
spec:
  {{- $spec | nindent 2 }}
{{- end }}
{{- end }}
