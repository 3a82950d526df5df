apiVersion: v2
name: godwit
description: A message broker that replaces ActiveMQ Classic, alone or as a group of three or five replicas
type: application
version: 1.0.0
kubeVersion: ">=1.27.0-0"
