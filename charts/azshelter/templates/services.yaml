{{- range $component, $values := include "azshelter.services" . | fromYaml }}
{{- $componentArgs := list $ $component }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "azshelter.metadata" $componentArgs | nindent 2 }}
  {{- with ($values.service).annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ ($values.service).type | default "ClusterIP" }}
  selector: {{- include "azshelter.selector" $componentArgs | nindent 4 }}
  ports:
    - {name: https, port: 8443, targetPort: main, appProtocol: https}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "azshelter.name" $ }}-{{ $component }}-pods
  {{- include "azshelter.namespaceAndLabels" $componentArgs | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "azshelter.selector" $componentArgs | nindent 4 }}
  ports:
    - {name: https, port: 8443, targetPort: main, appProtocol: https}
    - {name: admin, port: 9090, targetPort: admin}
{{- end }}
