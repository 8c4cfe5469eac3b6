{{- if .Values.ingress.enabled }}
{{- $componentArgs := list . "front" }}
{{- $host := (urlParse .Values.publicURL).host | splitList ":" | first }}
{{- $timeoutSeconds := include "azshelter.graceSeconds" $componentArgs }}
{{- $annotations := dict }}
{{- range $key, $value := dict
  "backend-protocol" "HTTPS"
  "proxy-ssl-verify" "on"
  "proxy-ssl-secret" (printf "%s/%s" .Release.Namespace (include "azshelter.tlsSecret" $componentArgs))
  "proxy-ssl-name" (include "azshelter.host" $componentArgs)
  "proxy-read-timeout" $timeoutSeconds
  "proxy-send-timeout" $timeoutSeconds
  "proxy-body-size" "16m"
  "proxy-buffering" "off" }}
{{- $_ := set $annotations (print "nginx.ingress.kubernetes.io/" $key) $value }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "azshelter.metadata" $componentArgs | nindent 2 }}
  annotations: {{- mergeOverwrite $annotations .Values.ingress.annotations | toYaml | nindent 4 }}
spec:
  ingressClassName: {{ quote .Values.ingress.className }}
  tls:
    - hosts: [{{ quote $host }}]
      secretName: {{ quote .Values.ingress.secretName }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "azshelter.name" . }}-front, port: {name: https}}
{{- end }}
