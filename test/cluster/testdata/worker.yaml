# A workload that calls exec and authenticates with its service account token.
apiVersion: v1
kind: Pod
metadata:
  name: worker
  labels: {app: worker}
spec:
  terminationGracePeriodSeconds: 1
  enableServiceLinks: false
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  volumes:
    - name: azshelter
      projected:
        sources:
          - serviceAccountToken: {path: token, audience: azshelter}
          - configMap: {name: azshelter-ca}
  containers:
    - name: main
      image: $REGISTRY/exec:$VERSION
      command: [sleep, "3600"]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumeMounts: [{name: azshelter, mountPath: /run/azshelter}]
