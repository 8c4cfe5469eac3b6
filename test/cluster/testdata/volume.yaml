# A volume for clusters without a default storage class. The pod only makes the kubelet create the host directory.
apiVersion: v1
kind: Pod
metadata: {name: directory}
spec:
  nodeName: $NODE
  restartPolicy: Never
  volumes:
    - name: directory
      hostPath: {path: /var/lib/azshelter-test/$NAMESPACE, type: DirectoryOrCreate}
  containers:
    - name: main
      image: $REGISTRY/front:$VERSION
      args: [version]
      volumeMounts: [{name: directory, mountPath: /directory}]
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NAMESPACE}
spec:
  capacity: {storage: 8Gi}
  accessModes: [ReadWriteOnce, ReadWriteMany]
  claimRef: {namespace: $NAMESPACE, name: azshelter-workspace}
  local: {path: /var/lib/azshelter-test/$NAMESPACE}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [$NODE]}]
