{{- if eq .Values.tls.source "job" }}
{{- $name := include "azshelter.name" . }}
{{- $args := list "certificates" (print $name "-ca") }}
{{- $secrets := list (print $name "-ca") }}
{{- range $component, $_ := include "azshelter.services" . | fromYaml }}
{{- $secret := include "azshelter.tlsSecret" (list $ $component) }}
{{- $secrets = append $secrets $secret }}
{{- $args = append $args (printf "%s=%s" $secret (include "azshelter.certificateHosts" (list $ $component))) }}
{{- end }}
{{- /* The hook Job runs before the release's objects exist, so it and the CronJob have separate ServiceAccounts. */}}
{{- range $component := list "certificates" "renewal" }}
{{- $metadata := include "azshelter.metadata" (list $ $component) | fromYaml }}
{{- if eq $component "certificates" }}
{{- $_ := set $metadata "annotations" (include "azshelter.hookAnnotations" 0 | fromYaml) }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- toYaml $metadata | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- toYaml $metadata | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: {{ toJson $secrets }}, verbs: [get, create, patch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $name }}-ca], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $metadata.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $metadata.name }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-certificates-{{ include "azshelter.hookSuffix" . }}
  {{- include "azshelter.namespaceAndLabels" (list . "certificates") | nindent 2 }}
  annotations: {{- include "azshelter.hookAnnotations" 2 | nindent 4 }}
spec:
  backoffLimit: 3
  ttlSecondsAfterFinished: 3600
  template:
    spec:
      serviceAccountName: {{ $name }}-certificates
      {{- include "azshelter.jobPodSpec" (list . "front") | nindent 6 }}
          args: {{ toJson $args }}
---
apiVersion: batch/v1
kind: CronJob
metadata: {{- include "azshelter.metadata" (list . "renewal") | nindent 2 }}
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Replace
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      template:
        spec:
          serviceAccountName: {{ $name }}-renewal
          {{- include "azshelter.jobPodSpec" (list . "front") | nindent 10 }}
              args: {{ toJson $args }}
{{- end }}
