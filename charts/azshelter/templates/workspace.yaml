{{- with .Values.exec.workspace }}
{{- if and $.Values.exec.enabled (ne .kind "call") (not .existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "azshelter.metadata" (list $ "workspace") | nindent 2 }}
  annotations:
    # Keeps callers' files after helm uninstall.
    helm.sh/resource-policy: keep
spec:
  accessModes: [{{ ternary "ReadWriteMany" "ReadWriteOnce" (eq .kind "shared") }}]
  {{- with .storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote .size }}}
{{- end }}
{{- end }}
