apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "godwit.labels" . | nindent 4 }}
data:
  activemq.xml: | {{- include "godwit.activemq.xml" . | nindent 4 }}
