{{- define "godwit.activemq.xml" -}}
{{- $domain := include "godwit.domain" . -}}
{{- $schemes := dict "openwire" "auto" "amqp" "amqp" "stomp" "stomp" "mqtt" "mqtt" "ws" "ws" -}}
{{- if .Values.tls.secretName -}}
{{- $schemes = dict "openwire" "auto+ssl" "amqp" "amqp+ssl" "stomp" "stomp+ssl" "mqtt" "mqtt+ssl" "ws" "wss" -}}
{{- end -}}
<broker xmlns="http://activemq.apache.org/schema/core" brokerName="{{ .Release.Name }}">
  <persistenceAdapter>
    {{- if eq (int .Values.replicas) 1 }}
    <kahaDB directory="${activemq.data}/store"/>
    {{- else }}
    {{- $peers := list }}
    {{- range until (int .Values.replicas) }}
    {{- $peers = append $peers (printf "tcp://%s-%d.%s:61619" $.Release.Name . $domain) }}
    {{- end }}
    <replicatedStore directory="${activemq.data}/store" bind="tcp://0.0.0.0:61619" hostname="${POD_NAME}.{{ $domain }}"
                     peers="{{ join "," $peers }}"
                     secret="${REPLICA_SECRET}" previousSecret="${PREVIOUS_REPLICA_SECRET:}"/>
    {{- end }}
  </persistenceAdapter>
  {{- if .Values.tls.secretName }}
  <sslContext>
    <sslContext keyStore="/etc/godwit-tls/tls.key" keyStoreCertificate="/etc/godwit-tls/tls.crt" trustStore="/etc/godwit-tls/ca.crt"/>
  </sslContext>
  {{- end }}
  <plugins>
    {{- if .Values.tls.secretName }}
    <!-- This takes up a renewed certificate. -->
    <runtimeConfigurationPlugin checkPeriod="2000"/>
    {{- end }}
    {{- with .Values.config.plugins }}
    {{- trim . | nindent 4 }}
    {{- end }}
  </plugins>
  <transportConnectors>
    {{- range $name, $connector := .Values.connectors }}
    <transportConnector name="{{ $name }}" uri="{{ get $schemes $name }}://0.0.0.0:{{ $connector.port }}{{ with $connector.options }}?{{ html . }}{{ end }}"/>
    {{- end }}
  </transportConnectors>
  {{- with .Values.config.broker }}
  {{- trim . | nindent 2 }}
  {{- end }}
</broker>
{{- end }}
