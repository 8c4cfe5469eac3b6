{{- if .Values.gateway.enabled }}
{{- $componentArgs := list . "front" }}
{{- $name := include "azshelter.name" . }}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {{- include "azshelter.metadata" $componentArgs | nindent 2 }}
spec:
  parentRefs: {{ toJson .Values.gateway.parentRefs }}
  hostnames: [{{ (urlParse .Values.publicURL).host | splitList ":" | first | quote }}]
  rules:
    - backendRefs: [{name: {{ $name }}-front, port: 8443}]
      timeouts: {request: {{ include "azshelter.graceSeconds" $componentArgs }}s}
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata: {{- include "azshelter.metadata" $componentArgs | nindent 2 }}
spec:
  targetRefs: [{group: "", kind: Service, name: {{ $name }}-front}]
  validation:
    hostname: {{ include "azshelter.host" $componentArgs }}
    caCertificateRefs: [{group: "", kind: ConfigMap, name: {{ .Values.gateway.caConfigMap | default (print $name "-ca") | quote }}}]
{{- end }}
