{{/* The prefix of object names. 33 characters leave space for the longest suffix and a StatefulSet's revision label. */}}
{{- define "azshelter.name" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-azshelter") (contains "azshelter" .Release.Name) -}}
{{- if gt (len $name) 33 -}}
{{- $name = printf "%s-%s" (trunc 24 $name) (sha256sum $name | trunc 8) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{/* The enabled services, as a YAML map from each component name to its values. */}}
{{- define "azshelter.services" -}}
{{- range $component, $values := dict "front" .Values.front "cloudshell-session" .Values.cloudshellSession "exec" .Values.exec }}
{{- if $values.enabled }}
{{ $component }}: {{ toJson $values }}
{{- end }}
{{- end }}
{{- end }}

{{/* The argument of each template below is (list ROOT COMPONENT). */}}

{{- define "azshelter.selector" -}}
app.kubernetes.io/name: azshelter
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "azshelter.metadata" -}}
name: {{ include "azshelter.name" (first .) }}-{{ last . }}
{{ include "azshelter.namespaceAndLabels" . }}
{{- end }}

{{- define "azshelter.namespaceAndLabels" -}}
{{- $root := first . -}}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "azshelter.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
{{- end }}

{{- define "azshelter.image" -}}
{{- $root := first . -}}
{{- $override := (get $root.Values (last . | replace "-session" "Session")).image -}}
{{- $override | default (printf "%s/%s:%s" $root.Values.image.registry (last .) ($root.Values.image.tag | default $root.Chart.AppVersion)) -}}
{{- end }}

{{- define "azshelter.host" -}}
{{ include "azshelter.name" (first .) }}-{{ last . }}.{{ (first .).Release.Namespace }}.svc
{{- end }}

{{/* The host name of the headless Service, which clients resolve to balance load across the pods. */}}
{{- define "azshelter.headlessHost" -}}
{{ include "azshelter.host" (list (first .) (print (last .) "-pods")) }}
{{- end }}

{{/* The comma-separated DNS names of a service's certificate. */}}
{{- define "azshelter.certificateHosts" -}}
{{- $hosts := list -}}
{{- range list (include "azshelter.host" .) (include "azshelter.headlessHost" .) -}}
{{- $hosts = append (append (append (append $hosts .) (print . ".cluster.local")) (trimSuffix ".svc" .)) (splitList "." . | first) -}}
{{- end -}}
{{- /* localhost is for kubectl port-forward. */ -}}
{{- append $hosts "localhost" | join "," -}}
{{- end }}

{{- define "azshelter.tlsSecret" -}}
{{- $tls := (first .).Values.tls -}}
{{- ternary $tls.secretName (printf "%s-%s-tls" (include "azshelter.name" (first .)) (last .)) (eq $tls.source "secret") -}}
{{- end }}
