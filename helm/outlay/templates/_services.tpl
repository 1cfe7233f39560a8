{{/* Short enough for the longest suffix to fit a DNS label. */}}
{{- define "outlay.name" -}}
{{- $name := ternary .Release.Name (printf "%s-outlay" .Release.Name) (contains "outlay" .Release.Name) -}}
{{- $name | trunc 54 | trimSuffix "-" -}}
{{- end }}

{{/* Each service that runs, by role: its place among the others, and its values over the defaults. */}}
{{- define "outlay.services" -}}
{{- $services := fromYaml (include "outlay.roles" .) -}}
{{- if not .Values.executor.enabled }}{{ $_ := unset $services "executor" }}{{ end -}}
{{- range $role, $service := $services -}}
  {{- $_ := mergeOverwrite $service (deepCopy $.Values.defaults) (deepCopy (get $.Values $role)) -}}
  {{- $_ := set $service "role" $role -}}
  {{- $_ := set $service "name" (printf "%s-%s" (include "outlay.name" $) $role) -}}
  {{- $_ := set $service "release" $.Release.Name -}}
  {{- if and $service.public (not $service.tls.secretName) (not $service.tls.allowPlaintext) -}}
    {{- fail (printf "set %s.tls.secretName; or, if TLS is in front of it, %s.tls.allowPlaintext" $role $role) -}}
  {{- end -}}
  {{- if and $service.autoscaling.enabled (gt (int $service.replicas) (int $service.autoscaling.maxReplicas)) -}}
    {{- fail (printf "%s.replicas is above %s.autoscaling.maxReplicas" $role $role) -}}
  {{- end -}}
{{- end -}}
{{- toYaml $services -}}
{{- end }}

{{- define "outlay.roles" -}}
gateway: { port: 7420, calls: [policy, approval], public: true }
policy: { port: 7421, calls: [ledger] }
approval: { port: 7422, calls: [policy] }
ledger: { port: 7423, calls: [] }
executor: { port: 7424, calls: [], public: true }
notifier: { port: 7425, calls: [ledger, policy] }
{{- end }}

{{- define "outlay.selector" -}}
app.kubernetes.io/name: outlay
app.kubernetes.io/instance: {{ .release | quote }}
app.kubernetes.io/component: {{ .role }}
{{- end }}

{{- define "outlay.metadata" -}}
name: {{ .name }}
labels:
  {{- include "outlay.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: Helm
{{- end }}
