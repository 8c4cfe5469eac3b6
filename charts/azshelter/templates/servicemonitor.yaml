{{- with .Values.telemetry.serviceMonitor }}
{{- if .enabled }}
{{- $metadata := include "azshelter.metadata" (list $ "metrics") | fromYaml }}
apiVersion: {{ .apiVersion }}
kind: ServiceMonitor
metadata: {{- merge $metadata (dict "labels" .labels) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: azshelter
      app.kubernetes.io/instance: {{ quote $.Release.Name }}
  endpoints:
    - port: admin
{{- end }}
{{- end }}
