{{/* What every pod has. Takes the root and a service. */}}
{{- define "outlay.pod" -}}
{{- $root := index . 0 }}{{ $service := index . 1 -}}
automountServiceAccountToken: false
# They would add variables that begin with OUTLAY_.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: { type: RuntimeDefault }
{{- with $root.Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $key := list "serviceAccountName" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $service $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "outlay.container" -}}
{{- $root := index . 0 }}{{ $service := index . 1 }}{{ $image := $root.Values.image -}}
name: outlay
image: "{{ required "set image.repository" $image.repository }}:{{ $image.tag | default $root.Chart.AppVersion }}"
imagePullPolicy: {{ $image.pullPolicy }}
resources: {{ toJson $service.resources }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{/* A service's variables. Each gets only the secrets that it uses. */}}
{{- define "outlay.env" -}}
{{- $root := index . 0 }}{{ $service := index . 1 }}{{ $services := index . 2 -}}
{{- $values := $root.Values }}{{ $role := $service.role -}}
{{- $publicUrl := required "set publicUrl" $values.publicUrl -}}
{{- $plain := dict
  "OUTLAY_LISTEN" (printf "%s:%d" $values.listenHost (int $service.port))
  "OUTLAY_MONITOR_LISTEN" (printf "%s:9090" $values.listenHost)
  "OUTLAY_LOG_FORMAT" $values.logFormat
  "OTEL_EXPORTER_OTLP_ENDPOINT" $values.otlpEndpoint -}}
{{- $secret := dict -}}

{{- range $service.calls -}}
  {{- $callee := get $services . -}}
  {{- $_ := set $plain (printf "OUTLAY_%s_URL" (upper .)) (printf "https://%s:%d" $callee.name (int $callee.port)) -}}
{{- end -}}
{{- if $service.public -}}
  {{- if $service.tls.secretName -}}
    {{- $_ := merge $plain (dict "OUTLAY_TLS_CERT" "/etc/outlay/tls/tls.crt" "OUTLAY_TLS_KEY" "/etc/outlay/tls/tls.key") -}}
  {{- else -}}
    {{- $_ := set $plain "OUTLAY_ALLOW_PLAINTEXT" "true" -}}
  {{- end -}}
{{- end -}}
{{- if eq $role "executor" -}}
  {{- $_ := merge $plain (dict "OUTLAY_URL" ($service.gatewayUrl | default $publicUrl) "OUTLAY_EXECUTOR_CONFIG" "/etc/outlay/config/executor.yaml") -}}
{{- else -}}
  {{- $_ := merge $secret (dict "OUTLAY_ROOT_KEY" $values.secrets.rootKey "OUTLAY_CHECKPOINT_KEYS" $values.secrets.checkpointKeys) -}}
{{- end -}}
{{- if has $role (list "gateway" "policy" "approval") -}}
  {{- $_ := set $plain "OUTLAY_PUBLIC_URL" $publicUrl -}}
{{- end -}}
{{- if has $role (list "policy" "notifier") -}}
  {{- $_ := set $plain "OUTLAY_ALLOW_EGRESS" (join "," $values.allowEgress) -}}
{{- end -}}
{{- if eq $role "gateway" -}}
  {{- if not (has (len (compact (values $values.jwt))) (list 0 3)) -}}
    {{- fail "set all of jwt.issuer, jwt.audience and jwt.jwksUrl, or none" -}}
  {{- end -}}
  {{- $_ := merge $plain (dict "OUTLAY_JWT_ISSUER" $values.jwt.issuer "OUTLAY_JWT_AUDIENCE" $values.jwt.audience "OUTLAY_JWKS_URL" $values.jwt.jwksUrl "OUTLAY_EXECUTOR_URL" $values.executor.url) -}}
{{- else if eq $role "policy" -}}
  {{- $_ := merge $secret (dict "OUTLAY_REDIS_URL" $values.secrets.redisUrl "OUTLAY_TICKET_KEYS" $values.secrets.ticketKeys) -}}
{{- else if eq $role "approval" -}}
  {{- $_ := set $secret "OUTLAY_REDIS_URL" $values.secrets.redisUrl -}}
  {{- if $values.oidc.issuer -}}
    {{- $_ := required "single sign-on needs secrets.oidcClientSecret.name" $values.secrets.oidcClientSecret.name -}}
    {{- $_ := merge $plain (dict "OUTLAY_OIDC_ISSUER" $values.oidc.issuer "OUTLAY_OIDC_CLIENT_ID" (required "single sign-on needs oidc.clientId" $values.oidc.clientId)) -}}
    {{- $_ := set $secret "OUTLAY_OIDC_CLIENT_SECRET" $values.secrets.oidcClientSecret -}}
  {{- end -}}
{{- else if eq $role "ledger" -}}
  {{- $_ := set $secret "OUTLAY_DATABASE_URL" $values.secrets.databaseUrl -}}
{{- end -}}

{{- range $name, $value := $plain }}
{{- if $value }}
- { name: {{ $name }}, value: {{ quote $value }} }
{{- end }}
{{- end }}
{{- range $name, $reference := $secret }}
{{- if $reference.name }}
- { name: {{ $name }}, valueFrom: { secretKeyRef: {{ toJson $reference }} } }
{{- end }}
{{- end }}
{{- range $service.env }}
- {{ toJson . }}
{{- end }}
{{- end }}
