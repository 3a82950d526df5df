{{- if gt (len .Release.Name) 52 }}
{{- fail "a StatefulSet with a name of more than 52 characters cannot make pods; choose a shorter name for the release" }}
{{- end }}
{{- $scheme := include "godwit.httpScheme" . }}
{{- $replicated := gt (int .Values.replicas) 1 -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "godwit.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ .Release.Name }}-peers
  # No replica is ready without the others, so none may wait for another to be. Updates still go one pod at a time.
  podManagementPolicy: Parallel
  updateStrategy: {type: RollingUpdate}
  {{- if $replicated }}
  # A new pod has a new address, and CoreDNS may give out the old one for 30 seconds.
  minReadySeconds: 30
  {{- end }}
  selector:
    matchLabels: {{- include "godwit.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "godwit.selector" . | nindent 8 }}
      annotations:
        checksum/config: {{ include "godwit.activemq.xml" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      # A Service named godwit would add variables that begin with GODWIT_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext: {{ toJson .Values.podSecurityContext }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      affinity:
        podAntiAffinity:
          {{- if eq .Values.spreadOverNodes "required" }}
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{- include "godwit.selector" . | nindent 18 }}
          {{- else }}
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "godwit.selector" . | nindent 20 }}
          {{- end }}
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "godwit.selector" . | nindent 14 }}
      containers:
        - name: godwit
          image: {{ quote .Values.image }}
          command: [/usr/bin/godwit]
          args: [serve, --config, /etc/godwit/activemq.xml, --data, /var/lib/godwit, --http, "{{ if .Values.tls.secretName }}https://{{ end }}:8161"]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- if .Values.tls.secretName }}
            # The commands check the certificate's name.
            - name: GODWIT_HTTP
              value: https://$(POD_NAME).{{ include "godwit.domain" . }}:8161
            {{- end }}
            - name: ACTIVEMQ_CONNECTION_USER
              value: {{ quote .Values.clientUser }}
            - name: ACTIVEMQ_CONNECTION_PASSWORD
              valueFrom: {secretKeyRef: {name: {{ quote .Values.secretName }}, key: client-password}}
            - name: GODWIT_ADMIN_PASSWORD
              valueFrom: {secretKeyRef: {name: {{ quote .Values.secretName }}, key: admin-password}}
            - name: GODWIT_MONITOR_PASSWORD
              valueFrom: {secretKeyRef: {name: {{ quote .Values.secretName }}, key: monitor-password, optional: {{ not .Values.serviceMonitor.enabled }}}}
            {{- if $replicated }}
            - name: REPLICA_SECRET
              valueFrom: {secretKeyRef: {name: {{ quote .Values.secretName }}, key: replica-secret}}
            - name: PREVIOUS_REPLICA_SECRET
              valueFrom: {secretKeyRef: {name: {{ quote .Values.secretName }}, key: previous-replica-secret, optional: true}}
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8161}
            - {name: replication, containerPort: 61619}
            {{- range $name, $connector := .Values.connectors }}
            - {name: {{ $name }}, containerPort: {{ $connector.port }}}
            {{- end }}
          # This allows an hour for recovering a store.
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ upper $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 1800
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ upper $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # An election is over before three probes have failed, so it does not empty the Services.
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ upper $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/godwit}
            - {name: config, mountPath: /etc/godwit, readOnly: true}
            {{- if .Values.tls.secretName }}
            - {name: tls, mountPath: /etc/godwit-tls, readOnly: true}
            {{- end }}
            {{- with .Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ .Release.Name | quote }}}
        {{- with .Values.tls.secretName }}
        - name: tls
          secret: {secretName: {{ quote . }}, defaultMode: 0440}
        {{- end }}
        {{- with .Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.storage.size }}}
