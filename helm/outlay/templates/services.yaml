{{- range fromYaml (include "outlay.services" .) }}
{{- if ne .role "notifier" }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "outlay.metadata" . | nindent 2 }}
  {{- if .public }}
  annotations: {{ toJson .service.annotations }}
  {{- end }}
spec:
  selector:
    {{- include "outlay.selector" . | nindent 4 }}
  {{- if .public }}
  type: {{ .service.type }}
  ports:
    - { name: api, port: {{ .service.port }}, targetPort: api }
  {{- else }}
  # Callers balance over the pods themselves; a virtual address would pin each to one pod.
  clusterIP: None
  ports:
    - { name: api, port: {{ .port }}, targetPort: api }
  {{- end }}
{{- end }}
{{- end }}
