image:
  # Required: an image built from the repository's Dockerfile.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Required: where people and agents reach the gateway.
publicUrl: ""

# Keys of Secrets that you make. The chart makes none, so no upgrade can replace one.
secrets:
  rootKey: { name: outlay, key: root-key }
  databaseUrl: { name: outlay, key: database-url }
  redisUrl: { name: outlay, key: redis-url }
  # These are used once they have a name.
  ticketKeys: { name: "", key: ticket-keys }
  checkpointKeys: { name: "", key: checkpoint-keys }
  oidcClientSecret: { name: "", key: oidc-client-secret }

# Single sign-on. It needs secrets.oidcClientSecret.
oidc: { issuer: "", clientId: "" }
# Members' tokens from an outside issuer.
jwt: { issuer: "", audience: "", jwksUrl: "" }
# Internal networks that workspaces' resolvers and webhooks may be in.
allowEgress: []
# An OTLP/gRPC collector, for traces.
otlpEndpoint: ""
logFormat: json
# "[::]" in an IPv6 cluster.
listenHost: 0.0.0.0

networkPolicy:
  enabled: true
  # Who may read /metrics.
  monitorFrom:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: monitoring }

migration:
  enabled: true

# Each service's own section may set any of these again. The migration has the ledger's.
defaults:
  # With autoscaling, the least.
  replicas: 2
  autoscaling: { enabled: false, maxReplicas: 8, cpuPercent: 70 }
  resources:
    requests: { cpu: 250m, memory: 128Mi }
    limits: { memory: 1Gi }
  # 5 s for callers to learn that a pod is leaving, and up to 10 s to drain.
  terminationGracePeriodSeconds: 30
  # With any rule here, a pod reaches only DNS, the services that it calls, and these.
  egress: []
  env: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  podLabels: {}
  serviceAccountName: ""
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

gateway:
  autoscaling: { enabled: true }
  # Required: a kubernetes.io/tls Secret, or word that a proxy or mesh in front has TLS.
  tls: { secretName: "", allowPlaintext: false }
  service: { type: ClusterIP, port: 7420, annotations: {} }
  # Who may call it. By default, anyone.
  ingressFrom: []

policy:
  autoscaling: { enabled: true }

approval: {}

ledger: {}

notifier: {}

executor:
  enabled: false
  # The executor's file. Name credentials in it as { env: NAME }.
  config: {}
  # A Secret whose keys become variables: OUTLAY_TOKEN, and those that the file names.
  secretName: outlay-executor
  # By default publicUrl, which is the name on the gateway's certificate.
  gatewayUrl: ""
  # Where the gateway reaches it, by https, for MCP clients' paid calls.
  url: ""
  tls: { secretName: "", allowPlaintext: false }
  service: { type: ClusterIP, port: 7424, annotations: {} }
  ingressFrom: []
  # A payment under way is finished first, and may take 60 s.
  terminationGracePeriodSeconds: 90
