{{/* A service's environment variables, as a YAML map. Argument: (list ROOT COMPONENT). */}}
{{- define "azshelter.environment" -}}
{{- $root := first . -}}
{{- $values := $root.Values -}}
AZSHELTER_POLICY: /run/azshelter/policy/policy.yaml
AZSHELTER_LISTEN: ":8443"
AZSHELTER_ADMIN_LISTEN: ":9090"
AZSHELTER_TLS_CERT: /run/azshelter/tls/tls.crt
AZSHELTER_TLS_KEY: /run/azshelter/tls/tls.key
AZSHELTER_SHUTDOWN_GRACE: {{ include "azshelter.graceSeconds" . }}s
{{- with $values.telemetry.otlpEndpoint }}
OTEL_EXPORTER_OTLP_ENDPOINT: {{ quote . }}
{{- end }}
{{- if ne (last .) "exec" }}
AZSHELTER_TLS_CA: /run/azshelter/tls/ca.crt
AZSHELTER_BACKEND_WAIT: {{ include "azshelter.restartSeconds" $root }}s
{{- end }}
{{- if ne (last .) "front" }}
AZSHELTER_MAX_TIMEOUT: {{ $values.maxTimeoutSeconds | int | quote }}
{{- end }}
{{ include (print "azshelter.environment." (last .)) $root }}
{{- end }}

{{- define "azshelter.environment.front" -}}
AZSHELTER_EXEC_ADDRESS: {{ include "azshelter.execAddress" . | quote }}
AZSHELTER_CLOUDSHELL_ADDRESS: {{ ternary (print (include "azshelter.headlessHost" (list . "cloudshell-session")) ":8443") "off" .Values.cloudshellSession.enabled | quote }}
AZSHELTER_SHUTDOWN_DELAY: 10s
{{- with .Values.publicURL }}
AZSHELTER_PUBLIC_URL: {{ quote . }}
{{- end }}
{{- end }}

{{- define "azshelter.environment.cloudshell-session" -}}
AZSHELTER_CLOUD: {{ .Values.azure.cloud }}
AZSHELTER_AZURE_CLI: {{ ternary .Values.azure.cli "cloudshell" .Values.exec.enabled }}
AZSHELTER_EXEC_ADDRESS: {{ include "azshelter.execAddress" . | quote }}
{{- /* Restricts the credential chain, so that it never uses the node's managed identity. */}}
AZURE_TOKEN_CREDENTIALS: WorkloadIdentityCredential
{{- end }}

{{- define "azshelter.environment.exec" -}}
AZSHELTER_WORKSPACE: /workspace
AZSHELTER_THROWAWAY_WORKSPACES: {{ eq .Values.exec.workspace.kind "call" | quote }}
HOME: /tmp
{{- end }}

{{/* exec's address. A single pod is addressed by its Service's cluster IP, so DNS caching cannot delay a reconnect. */}}
{{- define "azshelter.execAddress" -}}
{{- if not .Values.exec.enabled -}}
off
{{- else -}}
{{ include (ternary "azshelter.host" "azshelter.headlessHost" (eq .Values.exec.workspace.kind "volume")) (list . "exec") }}:8443
{{- end -}}
{{- end }}

{{/*
How long a backend may be unavailable during a restart: maxTimeoutSeconds to drain its last call, plus 180 s to attach
its volume to another node.
*/}}
{{- define "azshelter.restartSeconds" -}}
{{ add .Values.maxTimeoutSeconds 180 }}
{{- end }}

{{/* The maximum duration of one call, including the wait for a restarting backend. Argument: (list ROOT COMPONENT). */}}
{{- define "azshelter.graceSeconds" -}}
{{- $backendWaitSeconds := ternary 0 (include "azshelter.restartSeconds" (first .)) (eq (last .) "exec") -}}
{{ add (first .).Values.maxTimeoutSeconds $backendWaitSeconds 10 }}
{{- end }}
