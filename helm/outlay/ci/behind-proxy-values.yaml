# Behind a proxy that has TLS, with single sign-on, traces, rotated keys and a confined ledger.
image:
  repository: outlay
  pullSecrets: [{ name: pull }]
publicUrl: https://outlay.example.com
secrets:
  databaseUrl: { name: postgres-app, key: uri }
  ticketKeys: { name: outlay }
  checkpointKeys: { name: outlay }
  oidcClientSecret: { name: outlay }
oidc: { issuer: "https://id.example.com", clientId: outlay }
jwt: { issuer: "https://id.example.com", audience: outlay, jwksUrl: "https://id.example.com/keys" }
allowEgress: [10.1.0.0/16, 10.2.0.0/16]
otlpEndpoint: http://collector.monitoring:4317
defaults:
  nodeSelector: { kubernetes.io/os: linux }
  podLabels: { team: payments }
gateway:
  replicas: 3
  autoscaling: { maxReplicas: 20 }
  tls: { allowPlaintext: true }
  ingressFrom:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: ingress }
policy:
  autoscaling: { enabled: false }
  env:
    - { name: OUTLAY_AGENT_RATE, value: "200" }
ledger:
  egress:
    - to: [{ ipBlock: { cidr: 10.3.0.0/24 } }]
      ports: [{ port: 5432 }]
    - to:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: monitoring }
      ports: [{ port: 4317 }]
executor:
  url: https://executor.example.com
