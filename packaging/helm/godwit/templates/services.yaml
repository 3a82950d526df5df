apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "godwit.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "godwit.selector" . | nindent 4 }}
  ports:
    {{- range $name, $connector := .Values.connectors }}
    - {name: {{ $name }}, port: {{ $connector.port }}, targetPort: {{ $name }}}
    {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-http
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "godwit.labels" . | nindent 4 }}
spec:
  selector: {{- include "godwit.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8161, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-peers
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "godwit.labels" . | nindent 4 }}
    app.kubernetes.io/component: peers
spec:
  clusterIP: None
  # The replicas have to find each other to become ready, and one that is not ready has metrics too.
  publishNotReadyAddresses: true
  selector: {{- include "godwit.selector" . | nindent 4 }}
  ports:
    - {name: replication, port: 61619, targetPort: replication}
    - {name: http, port: 8161, targetPort: http}
