image: {registry: example.azurecr.io/azshelter, tag: v1.2.3, pullSecrets: [pull]}
publicURL: https://mcp.example.com/mcp
maxTimeoutSeconds: 600
azure: {clientId: 44444444-4444-4444-8444-444444444444}
tls: {source: cert-manager, issuerRef: {kind: ClusterIssuer, name: internal}}
policy:
  issuers:
    - {name: entra, url: "https://login.microsoftonline.com/11111111-1111-4111-8111-111111111111/v2.0", audience: client}
  profiles:
    - name: sre
      match: {roles: ["entra:sre"]}
      limits: {maxTimeoutSeconds: 600, callsPerMinute: 2000000}
      commands: [ls, {name: git, hosts: ["git.example.com:7443"]}, {name: make, build: true}]
front:
  autoscaling: {maxReplicas: 5}
  envFrom: [{secretRef: {name: otlp-headers}}]
exec:
  replicas: 3
  image: example.azurecr.io/own-exec:1
  workspace: {kind: shared, storageClass: nfs}
  clients: [{podSelector: {matchLabels: {app: worker}}}]
  tolerations: [{key: sandbox, operator: Exists}]
ingress: {enabled: true, secretName: public}
gateway:
  enabled: true
  parentRefs: [{name: edge, sectionName: https}]
  caConfigMap: internal-ca
  from: [{podSelector: {matchLabels: {app: edge}}}]
telemetry:
  otlpEndpoint: http://collector.monitoring:4318
  scrapers: [{podSelector: {matchLabels: {app: prometheus}}}]
  serviceMonitor: {enabled: true, labels: {release: prometheus}}
test: {tokenSecret: token}
