{{- if eq .Values.tls.source "cert-manager" }}
{{- range $component, $_ := include "azshelter.services" . | fromYaml }}
{{- $componentArgs := list $ $component }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "azshelter.metadata" $componentArgs | nindent 2 }}
spec:
  secretName: {{ include "azshelter.tlsSecret" $componentArgs }}
  dnsNames: {{ include "azshelter.certificateHosts" $componentArgs | splitList "," | toJson }}
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  usages: [digital signature, server auth]
  issuerRef: {{ toJson $.Values.tls.issuerRef }}
{{- end }}
{{- end }}
