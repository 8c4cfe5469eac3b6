{{- if .Values.networkPolicy.enabled }}
{{- $callers := dict "front" (list "test") "cloudshell-session" (list "front") "exec" (list "front" "cloudshell-session") }}
{{- /* Egress to port 443 is for Azure, for issuers' JWKS endpoints, and for the hosts that the policy allows commands. */}}
{{- $shouldFetchJWKS := false }}
{{- range .Values.policy.issuers }}
{{- $shouldFetchJWKS = or $shouldFetchJWKS (not .jwks) }}
{{- end }}
{{- $ports := dict "cloudshell-session" (list 443) "front" (ternary (list 443) list $shouldFetchJWKS) }}
{{- $execPorts := $ports.front }}
{{- range .Values.policy.profiles }}
{{- range .commands }}
{{- range (ternary . dict (kindIs "map" .)).hosts }}
{{- $execPorts = append $execPorts (regexFind ":[0-9]+$" . | trimPrefix ":" | default 443 | int) }}
{{- end }}
{{- end }}
{{- end }}
{{- $_ := set $ports "exec" $execPorts }}
{{- $telemetryPorts := list }}
{{- with .Values.telemetry.otlpEndpoint }}
{{- $telemetryPorts = list (regexFind ":[0-9]+$" (urlParse .).host | trimPrefix ":" | default (ternary 443 80 (hasPrefix "https:" .)) | int) }}
{{- end }}

{{- range $component, $values := include "azshelter.services" . | fromYaml }}
{{- $clients := $values.clients | default list }}
{{- range list $.Values.ingress $.Values.gateway }}
{{- if and .enabled (eq $component "front") }}
{{- $clients = concat $clients .from }}
{{- end }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "azshelter.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "azshelter.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 8443}]
      from:
        {{- range get $callers $component }}
        - podSelector:
            matchLabels: {{- include "azshelter.selector" (list $ .) | nindent 14 }}
        {{- end }}
        {{- range $clients }}
        - {{ toJson . }}
        {{- end }}
    {{- with $.Values.telemetry.scrapers }}
    - ports: [{port: 9090}]
      from: {{ toJson . }}
    {{- end }}
  egress:
    # DNS has no destination selector, because its location differs between clusters.
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- range concat (get $ports $component) $telemetryPorts | uniq }}
    - ports: [{port: {{ . }}}]
    {{- end }}
    {{- range $backend, $from := $callers }}
    {{- if has $component $from }}
    - ports: [{port: 8443}]
      to:
        - podSelector:
            matchLabels: {{- include "azshelter.selector" (list $ $backend) | nindent 14 }}
    {{- end }}
    {{- end }}
    {{- range $values.egress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
