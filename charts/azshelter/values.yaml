image:
  # The registry of the front, cloudshell-session and exec images, as pushed by `make images`.
  registry: ghcr.io/azshelter
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of existing image pull Secrets.
  pullSecrets: []

# The authentication and authorization policy. All requests are rejected until it has an API key or an issuer.
# A change restarts no pod, and takes effect within about a minute.
policy:
  issuers: []
  # Entries printed by `azshelter keygen`.
  apiKeys: []
  profiles:
    - name: default
      match:
        subjects: ["key:*"]
      commands: [cat, date, echo, find, grep, head, jq, ls, mkdir, pwd, sort, tail, wc]

# The MCP URL that clients use, such as https://mcp.example.com/mcp.
# The Ingress and the HTTPRoute take their host name from it.
publicURL: ""

# The maximum timeout of a call. The pods' termination grace periods and the Ingress and HTTPRoute timeouts are derived
# from it. No profile's limits.maxTimeoutSeconds may exceed it.
maxTimeoutSeconds: 300

azure:
  # Where azure_cli runs: sandbox (in the exec pod) or cloudshell.
  cli: sandbox
  # The Azure cloud: public or usgovernment.
  cloud: public
  # The client ID of the app registration that cloudshell-session authenticates as, using workload identity.
  # If it is empty, callers must send their own Azure tokens in the Azure-Token header.
  clientId: ""

# Every connection that carries a token uses TLS.
tls:
  # job: a hook Job creates a CA and certificates, and a CronJob renews them.
  # cert-manager: Certificates issued by issuerRef. Their Secrets must contain ca.crt.
  # secret: an existing Secret with tls.crt, tls.key and ca.crt, for all services.
  source: job
  # The cert-manager issuer, such as {kind: ClusterIssuer, name: internal-ca}.
  issuerRef: {}
  secretName: ""

front:
  enabled: true
  replicas: 2
  # If maxReplicas exceeds replicas, a HorizontalPodAutoscaler scales between the two.
  autoscaling: {maxReplicas: 0, cpuPercent: 70}
  service: {type: ClusterIP, annotations: {}}
  # NetworkPolicy ingress peers, in addition to the Ingress or Gateway.
  # Defaults to all pods in the release's namespace.
  clients:
    - podSelector: {}
  resources:
    requests: {cpu: 100m, memory: 64Mi}
    limits: {cpu: "2", memory: 512Mi}
  # The remaining keys of front are also valid under cloudshellSession and exec.
  # A full image reference, which overrides the top-level `image` values.
  image: ""
  # Additional environment variables: env maps names to values, and envFrom lists existing Secrets or ConfigMaps.
  env: {}
  envFrom: []
  volumes: []
  volumeMounts: []
  # NetworkPolicy egress rules, in addition to those for DNS, HTTPS, the backends and telemetry.
  egress: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

cloudshellSession:
  # If false, the Azure tools are not offered.
  enabled: true
  replicas: 2
  autoscaling: {maxReplicas: 0, cpuPercent: 70}
  # NetworkPolicy ingress peers that may call it over gRPC, in addition to the front.
  clients: []
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {cpu: "2", memory: 512Mi}

exec:
  # If false, shell_execute is not offered, and azure_cli runs in Cloud Shell.
  enabled: true
  replicas: 1
  autoscaling: {maxReplicas: 0, cpuPercent: 70}
  workspace:
    # volume: one pod with a persistent volume. Calls wait while it restarts.
    # shared: any number of pods on one ReadWriteMany volume.
    # call: any number of pods, and each call starts in an empty directory.
    kind: volume
    size: 8Gi
    # Defaults to the cluster's default storage class. kind=shared requires storageClass or existingClaim.
    storageClass: ""
    existingClaim: ""
  # NetworkPolicy ingress peers that may call it over gRPC, in addition to the other services.
  clients: []
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {cpu: "4", memory: 2Gi, ephemeral-storage: 16Gi}
  env:
    # The memory limit of one call. Keep it below resources.limits.memory, at which the whole pod is OOM-killed.
    AZSHELTER_MAX_MEMORY_MIB: "1024"

ingress:
  enabled: false
  # Defaults to the class of the AKS application routing add-on. The chart's annotations are for ingress-nginx.
  className: webapprouting.kubernetes.azure.com
  # The Secret with the TLS certificate for publicURL.
  secretName: ""
  annotations: {}
  # NetworkPolicy ingress peers that select the ingress controller's pods.
  from:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: app-routing-system}

# An HTTPRoute and a BackendTLSPolicy, for Gateway API 1.4 or later.
gateway:
  enabled: false
  # The Gateway listeners to attach to, which must use HTTPS.
  parentRefs: []
  # The ConfigMap with the front's ca.crt. Required unless tls.source is job.
  caConfigMap: ""
  # NetworkPolicy ingress peers that select the Gateway's pods.
  from: []

networkPolicy:
  enabled: true

telemetry:
  # The OTLP endpoint, such as http://collector.monitoring:4318. Set other OTEL_* variables in each service's env.
  otlpEndpoint: ""
  # NetworkPolicy ingress peers that may read /metrics.
  scrapers: []
  serviceMonitor:
    enabled: false
    # Use azmonitoring.coreos.com/v1 for Azure's managed Prometheus.
    apiVersion: monitoring.coreos.com/v1
    labels: {}

# `helm test` expects HTTP 401 without a token. If tokenSecret is set, it also makes authenticated calls.
test:
  # An existing Secret whose `token` entry is an API key or a JWT that the policy accepts.
  tokenSecret: ""
  # The command to run with shell_execute, if that caller's profile has the tool.
  command: [ls]
