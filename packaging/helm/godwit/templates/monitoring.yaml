# The Prometheus Operator and KEDA take even a user's name from a Secret.
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-monitor-user
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "godwit.labels" . | nindent 4 }}
data:
  username: {{ b64enc "monitor" }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "godwit.labels" . | nindent 4 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels: {{- include "godwit.selector" . | nindent 6 }}
      app.kubernetes.io/component: peers
  endpoints:
    - port: http
      path: /metrics
      scheme: {{ include "godwit.httpScheme" . }}
      interval: {{ .Values.serviceMonitor.interval }}
      basicAuth:
        username: {name: {{ .Release.Name }}-monitor-user, key: username}
        password: {name: {{ quote .Values.secretName }}, key: monitor-password}
      {{- with .Values.tls.secretName }}
      tlsConfig:
        serverName: {{ $.Release.Name }}-http.{{ $.Release.Namespace }}.svc
        ca: {secret: {name: {{ quote . }}, key: ca.crt}}
      {{- end }}
{{- end }}
