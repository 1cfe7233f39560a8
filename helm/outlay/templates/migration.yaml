{{- if .Values.migration.enabled }}
{{- $job := (fromYaml (include "outlay.services" .)).ledger }}
{{- $_ := set $job "role" "migrate" }}
{{- $_ := set $job "name" (printf "%s-migrate" (include "outlay.name" .)) }}
# If it fails, the release stops before any pod is replaced.
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "outlay.metadata" $job | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{ merge (fromYaml (include "outlay.selector" $job)) $job.podLabels | toJson }}
      annotations: {{ toJson $job.podAnnotations }}
    spec:
      {{- include "outlay.pod" (list . $job) | nindent 6 }}
      restartPolicy: Never
      volumes: {{ toJson $job.volumes }}
      containers:
        - {{ include "outlay.container" (list . $job) | indent 10 | trim }}
          args: [migrate]
          env:
            - name: OUTLAY_DATABASE_URL
              valueFrom: { secretKeyRef: {{ toJson .Values.secrets.databaseUrl }} }
            {{- range $job.env }}
            - {{ toJson . }}
            {{- end }}
          volumeMounts: {{ toJson $job.volumeMounts }}
{{- end }}
