# Scales the Deployment "worker" by the length of the queue "orders", with KEDA's scaler for ActiveMQ.
# It is written for a release named godwit in the namespace messaging, without TLS, whose secretName is godwit-secrets.
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: godwit
  namespace: messaging
spec:
  secretTargetRef:
    - {parameter: username, name: godwit-monitor-user, key: username}
    - {parameter: password, name: godwit-secrets, key: monitor-password}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
  namespace: messaging
spec:
  scaleTargetRef: {name: worker}
  maxReplicaCount: 10
  triggers:
    - type: activemq
      authenticationRef: {name: godwit}
      metadata:
        managementEndpoint: godwit-http.messaging.svc:8161
        brokerName: godwit
        destinationName: orders
        targetQueueSize: "100"
