apiVersion: v1
kind: ConfigMap
metadata: {{- include "azshelter.metadata" (list . "policy") | nindent 2 }}
data:
  policy.yaml: |
    {{- toYaml .Values.policy | nindent 4 }}
---
# A pod cannot start with an invalid policy, so this hook fails the upgrade before any running pod is stopped.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "azshelter.name" . }}-check-policy-{{ include "azshelter.hookSuffix" . }}
  {{- include "azshelter.namespaceAndLabels" (list . "check-policy") | nindent 2 }}
  annotations: {{- include "azshelter.hookAnnotations" 1 | nindent 4 }}
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      annotations:
        policy: {{ toYaml .Values.policy | quote }}
    spec:
      automountServiceAccountToken: false
      volumes:
        - name: policy
          downwardAPI:
            items:
              - {path: policy.yaml, fieldRef: {fieldPath: "metadata.annotations['policy']"}}
      {{- include "azshelter.jobPodSpec" (list . "front") | nindent 6 }}
          args: [policy, check, /run/azshelter/policy.yaml]
          volumeMounts:
            - {name: policy, mountPath: /run/azshelter}
