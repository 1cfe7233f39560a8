{{- $services := fromYaml (include "outlay.services" .) }}
{{- range $role, $service := $services }}
{{- $volumes := .volumes }}
{{- $mounts := .volumeMounts }}
{{- $annotations := merge (dict) .podAnnotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" "9090") }}
{{- if and .public .tls.secretName }}
  {{- $volumes = append $volumes (dict "name" "tls" "secret" (dict "secretName" .tls.secretName "defaultMode" 0440)) }}
  {{- $mounts = append $mounts (dict "name" "tls" "mountPath" "/etc/outlay/tls" "readOnly" true) }}
{{- end }}
{{- if eq $role "executor" }}
  {{- $volumes = append $volumes (dict "name" "config" "configMap" (dict "name" .name)) }}
  {{- $mounts = append $mounts (dict "name" "config" "mountPath" "/etc/outlay/config" "readOnly" true) }}
  {{- /* The file is read only at the start, so a change must roll the pods. */}}
  {{- $_ := set $annotations "checksum/config" (toJson .config | sha256sum) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "outlay.metadata" . | nindent 2 }}
spec:
  {{- if not .autoscaling.enabled }}
  replicas: {{ .replicas }}
  {{- end }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  # Callers must find a new pod before an old one goes.
  minReadySeconds: 5
  selector:
    matchLabels:
      {{- include "outlay.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (fromYaml (include "outlay.selector" .)) .podLabels | toJson }}
      annotations: {{ toJson $annotations }}
    spec:
      {{- include "outlay.pod" (list $ .) | nindent 6 }}
      terminationGracePeriodSeconds: {{ .terminationGracePeriodSeconds }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "outlay.selector" $service | nindent 14 }}
        {{- end }}
      volumes: {{ toJson $volumes }}
      containers:
        - {{ include "outlay.container" (list $ .) | indent 10 | trim }}
          args: [serve, {{ $role }}]
          env:
            {{- include "outlay.env" (list $ . $services) | trim | nindent 12 }}
          {{- if eq $role "executor" }}
          envFrom:
            - secretRef: { name: {{ quote .secretName }} }
          {{- end }}
          volumeMounts: {{ toJson $mounts }}
          ports:
            - { name: api, containerPort: {{ .port }} }
            - { name: monitor, containerPort: 9090 }
          startupProbe:
            httpGet: { path: /livez, port: monitor }
            periodSeconds: 1
            failureThreshold: 120
          # A restart cannot bring a store back, so only readiness asks about it.
          livenessProbe:
            httpGet: { path: /livez, port: monitor }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: monitor }
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            # It goes on serving while callers learn that it is leaving.
            preStop:
              sleep: { seconds: 5 }
{{- end }}
