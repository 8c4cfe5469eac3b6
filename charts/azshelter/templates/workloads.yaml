{{- range $component, $values := include "azshelter.services" . | fromYaml }}
{{- $componentArgs := list $ $component }}
{{- $kind := ternary "StatefulSet" "Deployment" (eq $component "cloudshell-session") }}
{{- $hasAutoscaler := gt (int $values.autoscaling.maxReplicas) (int $values.replicas) }}
---
apiVersion: apps/v1
kind: {{ $kind }}
metadata: {{- include "azshelter.metadata" $componentArgs | nindent 2 }}
spec:
  {{- if not $hasAutoscaler }}
  replicas: {{ $values.replicas }}
  {{- end }}
  {{- if eq $kind "StatefulSet" }}
  serviceName: {{ include "azshelter.name" $ }}-{{ $component }}-pods
  podManagementPolicy: Parallel
  {{- else if and (eq $component "exec") (eq $values.workspace.kind "volume") }}
  strategy: {type: Recreate}
  {{- else }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  {{- end }}
  selector:
    matchLabels: {{- include "azshelter.selector" $componentArgs | nindent 6 }}
  template: {{- include "azshelter.pod" (append $componentArgs $values) | nindent 4 }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "azshelter.metadata" $componentArgs | nindent 2 }}
  {{- if and (eq $component "cloudshell-session") $.Values.azure.clientId }}
  annotations:
    azure.workload.identity/client-id: {{ $.Values.azure.clientId | quote }}
  {{- end }}
automountServiceAccountToken: false
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "azshelter.metadata" $componentArgs | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "azshelter.selector" $componentArgs | nindent 6 }}
{{- if $hasAutoscaler }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "azshelter.metadata" $componentArgs | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: {{ $kind }}, name: {{ include "azshelter.name" $ }}-{{ $component }}}
  minReplicas: {{ $values.replicas }}
  maxReplicas: {{ $values.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $values.autoscaling.cpuPercent }}}
{{- end }}
{{- end }}
