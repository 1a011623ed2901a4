apiVersion: v1
kind: Service
metadata:
  {{- include "andreas.metadata" (list . "") | nindent 2 }}
spec:
  selector:
    {{- include "andreas.selectorLabels" . | nindent 4 }}
  ports:
    - {name: webhook, port: {{ .Values.webhook.servicePort }}, targetPort: webhook}
    - {name: metrics, port: {{ .Values.metrics.port }}, targetPort: metrics}
    {{- if and .Values.planPage.enabled .Values.planPage.expose }}
    - {name: plan, port: {{ .Values.planPage.port }}, targetPort: plan}
    {{- end }}
