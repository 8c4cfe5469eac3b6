{{- if .Values.front.enabled }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "azshelter.name" . }}-test
  {{- include "azshelter.namespaceAndLabels" (list . "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
spec:
  automountServiceAccountToken: false
  volumes:
    - name: ca
      secret:
        secretName: {{ include "azshelter.tlsSecret" (list . "front") | quote }}
        items: [{key: ca.crt, path: ca.crt}]
  {{- include "azshelter.jobPodSpec" (list . "exec") | nindent 2 }}
      volumeMounts:
        - {name: ca, mountPath: /run/azshelter}
      env:
        - {name: URL, value: "https://{{ include "azshelter.host" (list . "front") }}:8443/mcp"}
        - {name: COMMAND, value: {{ toJson .Values.test.command | quote }}}
        {{- with .Values.test.tokenSecret }}
        - name: TOKEN
          valueFrom:
            secretKeyRef: {name: {{ quote . }}, key: token}
        {{- end }}
      command:
        - bash
        - -c
        - |
          {{- .Files.Get "test.sh" | nindent 10 }}
{{- end }}
