{{- if .Values.networkPolicy.enabled }}
{{- $services := fromYaml (include "outlay.services" .) }}
{{- range $role, $service := $services }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "outlay.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "outlay.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
    {{- with $.Values.networkPolicy.monitorFrom }}
    - ports: [{ port: 9090 }]
      from: {{ toJson . }}
    {{- end }}
    {{- if .public }}
    - ports: [{ port: {{ .port }} }]
      from: {{ toJson .ingressFrom }}
    {{- end }}
    {{- range $caller := $services }}
    {{- if has $role $caller.calls }}
    - ports: [{ port: {{ $service.port }} }]
      from:
        - podSelector:
            matchLabels:
              {{- include "outlay.selector" $caller | nindent 14 }}
    {{- end }}
    {{- end }}
  {{- if .egress }}
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    {{- range .calls }}
    {{- $callee := get $services . }}
    - ports: [{ port: {{ $callee.port }} }]
      to:
        - podSelector:
            matchLabels:
              {{- include "outlay.selector" $callee | nindent 14 }}
    {{- end }}
    {{- range .egress }}
    - {{ toJson . }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
