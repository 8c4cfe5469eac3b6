{{/* The annotations of a pre-install and pre-upgrade hook. Argument: the hook's weight. */}}
{{- define "azshelter.hookAnnotations" -}}
helm.sh/hook: pre-install,pre-upgrade
helm.sh/hook-weight: {{ quote . }}
helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
helm.sh/hook-output-log-policy: hook-failed
{{- end }}

{{/* A hash of the values and the chart version. A Job is immutable, so kubectl apply needs a new name when they change. */}}
{{- define "azshelter.hookSuffix" -}}
{{ list .Values .Chart.Version .Chart.AppVersion | toJson | sha256sum | trunc 8 }}
{{- end }}
