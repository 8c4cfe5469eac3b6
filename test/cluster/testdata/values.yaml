policy:
  issuers:
    - {name: cluster, url: "$ISSUER", audience: azshelter, jwks: '$JWKS'}
  apiKeys:
    - {name: tester, sha256: "$KEY_HASH", azureUser: $AZURE_USER}
    - {name: reader, sha256: "$READER_HASH", azureUser: $AZURE_USER}
  profiles:
    - name: reader
      match: {subjects: ["key:reader"]}
      azure: read
    - name: tester
      match: {subjects: ["key:tester"]}
      azure: full
      commands: [cat, ls, sh, sleep]
      limits: {callsPerMinute: 100000}
    - name: worker
      match: {subjects: ["cluster:system:serviceaccount:$NAMESPACE:default"]}
      commands: [echo]
cloudshellSession:
  env:
    HTTPS_PROXY: http://testpod:3128
    NO_PROXY: testpod
    SSL_CERT_FILE: /run/emulator/ca.crt
  volumes: [{name: emulator, configMap: {name: emulator}}]
  volumeMounts: [{name: emulator, mountPath: /run/emulator}]
  egress: [{to: [{podSelector: {matchLabels: {app: testpod}}}]}]
exec:
  clients: [{podSelector: {matchLabels: {app: worker}}}]
telemetry: {otlpEndpoint: "http://testpod:4318"}
test: {tokenSecret: key}
