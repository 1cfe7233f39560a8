{{- with (fromYaml (include "outlay.services" .)).executor }}
{{- if not .config }}{{ fail "set executor.config" }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "outlay.metadata" . | nindent 2 }}
data:
  executor.yaml: |
    {{- toYaml .config | nindent 4 }}
{{- end }}
