apiVersion: v1
kind: Pod
metadata:
  name: testpod
  labels: {app: testpod}
spec:
  terminationGracePeriodSeconds: 1
  enableServiceLinks: false
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  volumes: [{name: tmp, emptyDir: {}}]
  containers:
    - name: main
      image: $REGISTRY/exec:$VERSION
      # The test copies the testpod executable into the running container.
      command: [sh, -c, "until test -x /tmp/bin/testpod; do sleep 0.2; done; exec /tmp/bin/testpod"]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      readinessProbe: {tcpSocket: {port: 3128}, periodSeconds: 1}
      volumeMounts: [{name: tmp, mountPath: /tmp}]
---
apiVersion: v1
kind: Service
metadata: {name: testpod}
spec:
  selector: {app: testpod}
  ports: [{name: azure, port: 3128}, {name: otlp, port: 4318}]
---
# Restricts ingress to this namespace, because the emulator gives a shell to any client that can connect.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: testpod}
spec:
  podSelector: {matchLabels: {app: testpod}}
  ingress: [{from: [{podSelector: {}}]}]
