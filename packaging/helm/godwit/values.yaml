# Required: the image that the repository's Dockerfile builds, with its tag or digest.
image: ""
imagePullSecrets: []

# Required: a Secret that you have made, with these keys.
#   admin-password           for the user "admin" of the console and the commands
#   client-password          for clientUser
#   replica-secret           with more than one replica
#   previous-replica-secret  only while that is being changed
#   monitor-password         for the user "monitor": Prometheus and KEDA
secretName: ""
# The login of the connectors, unless config.plugins has an authentication plugin.
clientUser: app

# 1, 3 or 5. To change it later, follow docs/guides/kubernetes.md.
replicas: 3

# Each pod's volume. Kubernetes does not let an upgrade change these.
storage:
  size: 10Gi
  # Empty for the cluster's default.
  className: ""

# The broker fits its memory to the limit.
resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 1Gi}

# Set one to null to close it. Each may have options, as in a URI: "maximumConnections=1000".
connectors:
  openwire: {port: 61616}
  amqp: {port: 5672}
  stomp: {port: 61613}
  mqtt: {port: 1883}
  ws: {port: 61614}

tls:
  # A Secret with tls.crt, tls.key and ca.crt. With it, all connectors and the HTTP port speak only TLS.
  secretName: ""

# The Service of the connectors. The HTTP port has its own, which stays inside the cluster.
service:
  type: ClusterIP
  annotations: {}

# For the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# Parts of activemq.xml: more children of <plugins>, and of <broker>.
config:
  plugins: ""
  broker: ""
# For the placeholders and files that those name.
env: []
volumes: []
volumeMounts: []

# "required" never puts two replicas on one node. "preferred" does if it must, and that node's loss then stops the group.
spreadOverNodes: required
nodeSelector: {}
tolerations: []
priorityClassName: ""
podAnnotations: {}
# The image's user. Where the cluster assigns users, as OpenShift does, set the three numbers to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

clusterDomain: cluster.local
