{{/* The pod spec fields that all pods share. They satisfy the Pod Security Standard "restricted". */}}
{{- define "azshelter.podDefaults" -}}
{{- /* Service link variables would start with AZSHELTER_ and collide with the configuration variables. */ -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The fields that all containers share. Argument: (list ROOT COMPONENT), where COMPONENT selects the image. */}}
{{- define "azshelter.containerDefaults" -}}
image: {{ include "azshelter.image" . | quote }}
imagePullPolicy: {{ (first .).Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* A pod's nodeSelector and tolerations. Argument: a service's values. */}}
{{- define "azshelter.scheduling" -}}
nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") (.nodeSelector | default dict) | toJson }}
{{- with .tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- end }}

{{/*
The spec of a pod that runs to completion. It ends inside its only container, so that the including template can append
fields such as args. Argument: (list ROOT COMPONENT).
*/}}
{{- define "azshelter.jobPodSpec" -}}
{{ include "azshelter.podDefaults" (first .) }}
{{ include "azshelter.scheduling" (first .).Values.front }}
restartPolicy: Never
containers:
  - name: main
    {{- include "azshelter.containerDefaults" . | nindent 4 }}
    resources:
      requests: {cpu: 10m, memory: 32Mi}
      limits: {cpu: "1", memory: 128Mi}
{{- end }}

{{/* A service's pod template. Argument: (list ROOT COMPONENT VALUES). */}}
{{- define "azshelter.pod" -}}
{{- $root := index . 0 -}}
{{- $component := index . 1 -}}
{{- $values := index . 2 -}}
{{- $componentArgs := list $root $component -}}
{{- $name := include "azshelter.name" $root -}}
metadata:
  labels:
    {{- include "azshelter.selector" $componentArgs | nindent 4 }}
    {{- if and (eq $component "cloudshell-session") $root.Values.azure.clientId }}
    azure.workload.identity/use: "true"
    {{- end }}
  {{- with $values.podAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- include "azshelter.podDefaults" $root | nindent 2 }}
  {{- include "azshelter.scheduling" $values | nindent 2 }}
  serviceAccountName: {{ $name }}-{{ $component }}
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: {{ add (include "azshelter.graceSeconds" $componentArgs) 20 }}
  topologySpreadConstraints:
    {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
    - topologyKey: {{ . }}
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "azshelter.selector" $componentArgs | nindent 10 }}
    {{- end }}
  containers:
    - name: {{ $component }}
      {{- include "azshelter.containerDefaults" $componentArgs | nindent 6 }}
      args: [serve, {{ $component }}]
      env:
        {{- range $variable, $value := mergeOverwrite (include "azshelter.environment" $componentArgs | fromYaml) ($values.env | default dict) }}
        - {name: {{ quote $variable }}, value: {{ quote $value }}}
        {{- end }}
      {{- with $values.envFrom }}
      envFrom: {{ toJson . }}
      {{- end }}
      ports:
        - {name: main, containerPort: 8443}
        - {name: admin, containerPort: 9090}
      readinessProbe:
        httpGet: {path: /readyz, port: admin}
        periodSeconds: 2
        timeoutSeconds: 5
      livenessProbe:
        httpGet: {path: /healthz, port: admin}
        timeoutSeconds: 10
        failureThreshold: 6
      resources: {{ toJson $values.resources }}
      volumeMounts:
        - {name: policy, mountPath: /run/azshelter/policy, readOnly: true}
        - {name: tls, mountPath: /run/azshelter/tls, readOnly: true}
        {{- if eq $component "exec" }}
        - {name: workspace, mountPath: /workspace}
        - {name: tmp, mountPath: /tmp}
        {{- end }}
        {{- range $values.volumeMounts }}
        - {{ toJson . }}
        {{- end }}
  volumes:
    - name: policy
      configMap: {name: {{ $name }}-policy}
    - name: tls
      secret: {secretName: {{ include "azshelter.tlsSecret" $componentArgs | quote }}, defaultMode: 0440}
    {{- if eq $component "exec" }}
    - {name: tmp, emptyDir: {}}
    - name: workspace
      {{- if eq $values.workspace.kind "call" }}
      emptyDir: {}
      {{- else }}
      persistentVolumeClaim: {claimName: {{ $values.workspace.existingClaim | default (print $name "-workspace") | quote }}}
      {{- end }}
    {{- end }}
    {{- range $values.volumes }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
