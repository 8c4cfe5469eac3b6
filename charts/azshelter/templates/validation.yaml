{{- /* Rejects combinations of values that values.schema.json accepts individually. */}}
{{- with .Values }}

{{- if not (or .exec.enabled .cloudshellSession.enabled) }}
{{- fail "At least one of exec.enabled and cloudshellSession.enabled must be true." }}
{{- end }}

{{- if .exec.enabled }}
{{- $workspace := .exec.workspace }}
{{- if and (eq $workspace.kind "volume") (gt (max .exec.replicas .exec.autoscaling.maxReplicas) 1) }}
{{- fail "exec.workspace.kind=volume supports only one exec pod, because a caller's files would depend on which pod serves the call. For more replicas, set exec.workspace.kind to shared or call." }}
{{- end }}
{{- if and (eq $workspace.kind "shared") (not (or $workspace.storageClass $workspace.existingClaim)) }}
{{- fail "exec.workspace.kind=shared requires exec.workspace.storageClass or exec.workspace.existingClaim, with ReadWriteMany access." }}
{{- end }}
{{- if and (eq $workspace.kind "call") (or $workspace.storageClass $workspace.existingClaim) }}
{{- fail "exec.workspace.kind=call uses ephemeral workspaces and no persistent volume: unset exec.workspace.storageClass and exec.workspace.existingClaim." }}
{{- end }}
{{- end }}

{{- range .policy.profiles }}
{{- if gt (int (.limits).maxTimeoutSeconds) (int $.Values.maxTimeoutSeconds) }}
{{- fail (printf "limits.maxTimeoutSeconds of profile %s exceeds the chart's maxTimeoutSeconds, so a rollout would terminate its calls early: raise maxTimeoutSeconds to the profile's limit." .name) }}
{{- end }}
{{- end }}

{{- if ne (eq .tls.source "secret") (not (empty .tls.secretName)) }}
{{- fail "tls.source=secret and tls.secretName must be set together." }}
{{- end }}
{{- if ne (eq .tls.source "cert-manager") (not (empty .tls.issuerRef.name)) }}
{{- fail "tls.source=cert-manager and tls.issuerRef.name must be set together." }}
{{- end }}

{{- if and (or .ingress.enabled .gateway.enabled) (not (and .front.enabled .publicURL)) }}
{{- fail "ingress.enabled and gateway.enabled require front.enabled and publicURL." }}
{{- end }}
{{- if and .ingress.enabled (not .ingress.secretName) }}
{{- fail "The Ingress requires a TLS certificate, because requests contain bearer tokens: set ingress.secretName." }}
{{- end }}
{{- if and .gateway.enabled (not .gateway.parentRefs) }}
{{- fail "gateway.enabled requires gateway.parentRefs." }}
{{- end }}
{{- if and .gateway.enabled (ne .tls.source "job") (not .gateway.caConfigMap) }}
{{- fail "The Gateway needs a CA certificate to verify the front: set gateway.caConfigMap, or use tls.source=job." }}
{{- end }}

{{- if .networkPolicy.enabled }}
{{- range $name, $entryPoint := pick . "ingress" "gateway" }}
{{- if and $entryPoint.enabled (not $entryPoint.from) }}
{{- fail (printf "The NetworkPolicy would block traffic from the %s: select its pods in %s.from." $name $name) }}
{{- end }}
{{- end }}
{{- if and .telemetry.serviceMonitor.enabled (not .telemetry.scrapers) }}
{{- fail "The NetworkPolicy would block traffic from Prometheus: select its pods in telemetry.scrapers." }}
{{- end }}
{{- end }}

{{- end }}
